// The kernel driver's files, which are served from a tree that internal/hsa/kfd describes.
#include <limits.h>

// sysfs.c

// Reads where the tree is. The other functions need this first.
void find_tree(void);

_Bool has_tree(void);

// Reports whether a path may be the driver's. It makes no system call.
_Bool may_be_served(const char *path);

// Returns the path to use in place of that one: either itself, or the buffer. It leaves errno alone.
const char *served_path(const char *path, char buffer[PATH_MAX]);

// Reports whether a path within the tree is that of a device. Only those may be written.
_Bool is_device(const char *path);

// Turns a path within the tree back into the one that it stands for.
void strip_tree(char *path);

// driver.c

// If a file of the tree is out of date, this replaces its path with that of a current copy, and returns the descriptor
// that keeps the copy alive. Otherwise it returns -1.
int open_current(char path[PATH_MAX]);

// Answers an ioctl that the kernel found inappropriate for a file, and returns 0 or an error number.
int answer_ioctl(int file, unsigned long request, void *argument);

// Which paths belong to the kernel driver. All but find_tree may run in a signal handler.
#define _GNU_SOURCE
#include "sysfs.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static const struct place {
  const char *path;
  enum {
    REPLACED, // Nothing of the host's shows.
    MERGED,   // The tree lists the entries. One that is a link to its own path is the host's.
    EXTENDED, // The host lists the entries, and the tree has more, which are found by name.
  } kind;
  const char *entries; // how their names start
} places[] = {
    {"/dev/kfd", REPLACED, ""},
    {"/dev/dri", MERGED, ""},
    {"/sys/class/kfd", REPLACED, ""},
    {"/sys/class/drm", MERGED, ""},
    {"/sys/class/pci_bus", EXTENDED, ""},
    {"/sys/kernel/debug/dri", EXTENDED, ""},
    {"/sys/module/amdgpu", REPLACED, ""},
    {"/sys/bus/pci/drivers/amdgpu", REPLACED, ""},
    {"/sys/bus/pci/devices", EXTENDED, ""},
    {"/sys/devices/virtual/kfd", REPLACED, ""},
    {"/sys/devices", EXTENDED, "pci"},
};

static char tree[PATH_MAX];
static size_t tree_length;

void find_tree(void) {
  const char *path = secure_getenv("DOORBELL_SYSFS");
  if (path && path[0] == '/' && strlen(path) < sizeof tree) tree_length = strlen(strcpy(tree, path));
}

_Bool has_tree(void) { return tree_length != 0; }

// Returns the place that holds a path, and the rest of the path below it.
static const struct place *place_of(const char *path, const char **rest) {
  if (strncmp(path, "/sys/", 5) != 0 && strncmp(path, "/dev/", 5) != 0) return NULL;
  for (const struct place *p = places; p < places + sizeof places / sizeof *places; p++) {
    size_t length = strlen(p->path);
    if (strncmp(path, p->path, length) != 0 || (path[length] != 0 && path[length] != '/')) continue;
    *rest = path + length + strspn(path + length, "/");
    if (strncmp(*rest, p->entries, strlen(p->entries)) == 0) return p;
  }
  return NULL;
}

// A wild pointer must get EFAULT from the kernel, not crash here. This futex call wakes and moves nobody, and only reads.
static _Bool is_readable(const char *path) {
  int error = errno;
  uintptr_t word = (uintptr_t)path & -sizeof(int);
  _Bool readable = syscall(SYS_futex, word, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, word, 0) != -1 || errno != EFAULT;
  errno = error;
  return readable;
}

_Bool may_be_served(const char *path) { return has_tree() && path && is_readable(path) && place_of(path, &path); }

// Reports whether the tree has the say over an entry of a place, which is given by its path in the tree.
static _Bool is_served(const struct place *place, const char *entry) {
  char target[NAME_MAX + 1];
  long length = syscall(SYS_readlinkat, AT_FDCWD, entry, target, sizeof target);
  if (length >= 0) return target[0] != '/' || strncmp(target, place->path, strlen(place->path)) != 0;
  return errno == EINVAL || (errno == ENOENT && place->kind == MERGED);
}

const char *served_path(const char *path, char buffer[PATH_MAX]) {
  const char *rest;
  const struct place *place = place_of(path, &rest);
  if (!place || tree_length + strlen(path) >= PATH_MAX) return path;
  size_t name = strcspn(rest, "/");
  _Bool up = name == 2 && rest[0] == '.' && rest[1] == '.', itself = name == 0 || (name == 1 && rest[0] == '.');
  if (up || (itself && place->kind == EXTENDED)) return path;
  strcpy(mempcpy(buffer, tree, tree_length), path);
  if (place->kind == REPLACED || itself) return buffer;

  int error = errno;
  char *end = buffer + tree_length + (rest - path) + name;
  *end = 0;
  _Bool served = is_served(place, buffer);
  *end = rest[name];
  errno = error;
  return served ? buffer : path;
}

_Bool is_device(const char *path) {
  return strncmp(path + tree_length, "/dev/", 5) == 0 && !strstr(path + tree_length, "..") &&
         syscall(SYS_faccessat, AT_FDCWD, path, F_OK) == 0;
}

void strip_tree(char *path) {
  if (strncmp(path, tree, tree_length) == 0 && path[tree_length] == '/')
    memmove(path, path + tree_length, strlen(path + tree_length) + 1);
}

// The C library's functions by which programs reach the kernel driver. Where this library comes first, they take the
// driver's files from the tree of sysfs.c. Any other path goes straight to the next library.
//
// The headers that declare these functions are left out, since they rename some and define others inline.
#define _GNU_SOURCE
#undef _FORTIFY_SOURCE
#include "sysfs.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/fcntl.h>
#include <linux/memfd.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>
#include <sys/syscall.h>

#define EXPORT __attribute__((visibility("default")))
#define LIST(...) __VA_ARGS__

long syscall(long number, ...);

enum use { LOOKS, READS, WRITES };

static enum use by_flags(int flags) { return flags & (O_ACCMODE | O_CREAT | O_TRUNC) ? WRITES : READS; }
static enum use by_mode(const char *mode) { return mode[0] != 'r' || strchr(mode, '+') ? WRITES : READS; }

// Each row has the result's type, the result that means failure, the name, the parameters, the arguments, and the use.
// The names with two underscores are for fortified programs, and for those built with an old glibc.
#define WITH_64(X, type, failure, name, ...) X(type, failure, name, __VA_ARGS__) X(type, failure, name##64, __VA_ARGS__)
#define PLAIN(X)                                                                                                 \
  X(int, -1, __open_2, (const char *path, int flags), (path, flags), by_flags(flags))                            \
  X(int, -1, __open64_2, (const char *path, int flags), (path, flags), by_flags(flags))                          \
  X(int, -1, __openat_2, (int at, const char *path, int flags), (at, path, flags), by_flags(flags))              \
  X(int, -1, __openat64_2, (int at, const char *path, int flags), (at, path, flags), by_flags(flags))            \
  WITH_64(X, void *, NULL, fopen, (const char *path, const char *mode), (path, mode), by_mode(mode))             \
  X(void *, NULL, opendir, (const char *path), (path), LOOKS)                                                    \
  WITH_64(X, int, -1, scandir, (const char *path, void *a, void *b, void *c), (path, a, b, c), LOOKS)            \
  X(int, -1, chdir, (const char *path), (path), LOOKS)                                                           \
  WITH_64(X, int, -1, stat, (const char *path, void *a), (path, a), LOOKS)                                       \
  WITH_64(X, int, -1, lstat, (const char *path, void *a), (path, a), LOOKS)                                      \
  WITH_64(X, int, -1, fstatat, (int at, const char *path, void *a, int b), (at, path, a, b), LOOKS)              \
  WITH_64(X, int, -1, __xstat, (int v, const char *path, void *a), (v, path, a), LOOKS)                          \
  WITH_64(X, int, -1, __lxstat, (int v, const char *path, void *a), (v, path, a), LOOKS)                         \
  WITH_64(X, int, -1, __fxstatat, (int v, int at, const char *path, void *a, int b), (v, at, path, a, b), LOOKS) \
  X(int, -1, statx, (int at, const char *path, int a, unsigned b, void *c), (at, path, a, b, c), LOOKS)          \
  X(int, -1, access, (const char *path, int a), (path, a), LOOKS)                                                \
  X(int, -1, eaccess, (const char *path, int a), (path, a), LOOKS)                                               \
  X(int, -1, euidaccess, (const char *path, int a), (path, a), LOOKS)                                            \
  X(int, -1, faccessat, (int at, const char *path, int a, int b), (at, path, a, b), LOOKS)                       \
  X(long, -1, readlink, (const char *path, char *a, size_t b), (path, a, b), LOOKS)                              \
  X(long, -1, readlinkat, (int at, const char *path, char *a, size_t b), (at, path, a, b), LOOKS)                \
  X(long, -1, __readlink_chk, (const char *path, char *a, size_t b, size_t c), (path, a, b, c), LOOKS)           \
  X(long, -1, getxattr, (const char *path, const char *a, void *b, size_t c), (path, a, b, c), LOOKS)            \
  X(long, -1, lgetxattr, (const char *path, const char *a, void *b, size_t c), (path, a, b, c), LOOKS)           \
  X(long, -1, listxattr, (const char *path, char *a, size_t b), (path, a, b), LOOKS)                             \
  X(long, -1, llistxattr, (const char *path, char *a, size_t b), (path, a, b), LOOKS)

// These have a wrapper of their own around the usual one.
#define OPENERS(X)                                                                                         \
  WITH_64(X, int, -1, open, (const char *path, int flags, int mode), (path, flags, mode), by_flags(flags)) \
  WITH_64(X, int, -1, openat, (int at, const char *path, int flags, int mode), (at, path, flags, mode),    \
          by_flags(flags))
#define RESOLVERS(X)                                                                          \
  X(char *, NULL, realpath, (const char *path, char *a), (path, a), LOOKS)                    \
  X(char *, NULL, __realpath_chk, (const char *path, char *a, size_t b), (path, a, b), LOOKS) \
  X(char *, NULL, canonicalize_file_name, (const char *path), (path), LOOKS)

#define ALL(X) PLAIN(X) OPENERS(X) RESOLVERS(X)

static struct {
#define FIELD(type, failure, name, parameters, ...) type (*name) parameters;
  ALL(FIELD)
  int (*shm_open)(const char *name, int flags, unsigned mode);
  int (*ioctl)(int file, unsigned long request, ...);
  _Bool found;
} next;

// If the C library comes before this one, it is not next. It is null if this one alone has the function.
static void *find(const char *name) {
  void *function = dlsym(RTLD_NEXT, name);
  if (function) return function;
  Dl_info ours, theirs;
  function = dlsym(RTLD_DEFAULT, name);
  dlerror();
  return dladdr(function, &theirs) && dladdr(&next, &ours) && theirs.dli_fbase != ours.dli_fbase ? function : NULL;
}

// Another library's constructor may call before ours has run. A signal handler, which could not do this, comes later.
__attribute__((constructor)) static void find_next(void) {
  if (__atomic_load_n(&next.found, __ATOMIC_ACQUIRE)) return;
  int error = errno;
#define FIND(type, failure, name, ...) next.name = find(#name);
  ALL(FIND)
  next.shm_open = find("shm_open");
  next.ioctl = find("ioctl");
  find_tree();
  errno = error;
  __atomic_store_n(&next.found, 1, __ATOMIC_RELEASE);
}

static void discard(int file) {
  int error = errno;
  if (file >= 0) syscall(SYS_close, file);
  errno = error;
}

// The buffer has a frame of its own, so that other paths need no more stack than they did. Writes are refused here,
// since root would ignore the files' modes.
#define REDIRECT(type, failure, name, parameters, arguments, use)                            \
  __attribute__((noinline)) static type serve_##name parameters {                            \
    char buffer[PATH_MAX];                                                                   \
    path = served_path(path, buffer);                                                        \
    if (path == buffer && use == WRITES && !is_device(path)) return errno = EACCES, failure; \
    int copy = path == buffer && use == READS ? open_current(buffer) : -1;                   \
    type result = next.name arguments;                                                       \
    discard(copy);                                                                           \
    return result;                                                                           \
  }                                                                                          \
  static type call_##name parameters {                                                       \
    find_next();                                                                             \
    if (!next.name) return errno = ENOSYS, failure;                                          \
    return may_be_served(path) ? serve_##name arguments : next.name arguments;               \
  }
ALL(REDIRECT)

#define DEFINE(type, failure, name, parameters, arguments, use) \
  EXPORT type name parameters { return call_##name arguments; }
PLAIN(DEFINE)

#define DEFINE_OPENER(name, parameters, arguments)                                          \
  EXPORT int name(LIST parameters, int flags, ...) {                                        \
    va_list rest;                                                                           \
    va_start(rest, flags);                                                                  \
    int mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, int) : 0; \
    va_end(rest);                                                                           \
    return call_##name(LIST arguments, flags, mode);                                        \
  }
DEFINE_OPENER(open, (const char *path), (path))
DEFINE_OPENER(open64, (const char *path), (path))
DEFINE_OPENER(openat, (int at, const char *path), (at, path))
DEFINE_OPENER(openat64, (int at, const char *path), (at, path))

static char *resolved(const char *path, char *result) {
  if (result && may_be_served(path)) strip_tree(result);
  return result;
}

EXPORT char *canonicalize_file_name(const char *path) { return resolved(path, call_canonicalize_file_name(path)); }

// Before glibc 2.36, dlsym gives the oldest realpath, which cannot allocate its result.
EXPORT char *realpath(const char *path, char *result) {
  return resolved(path, result ? call_realpath(path, result) : call_canonicalize_file_name(path));
}

EXPORT char *__realpath_chk(const char *path, char *result, size_t size) {
  return resolved(path, call___realpath_chk(path, result, size));
}

// The SMI libraries keep a lock for each card in /dev/shm, where anyone can write it and nobody removes it. Nothing
// changes the tree, so each process can have a lock of its own.
EXPORT int shm_open(const char *name, int flags, unsigned mode) {
  static const char card[] = "/rocm_smi_card", render[] = "/rocm_smi_renderD";
  find_next();
  if (has_tree() && (strncmp(name, card, sizeof card - 1) == 0 || strncmp(name, render, sizeof render - 1) == 0))
    return flags & O_CREAT ? syscall(SYS_memfd_create, "rocm_smi", MFD_CLOEXEC) : (errno = ENOENT, -1);
  return next.shm_open ? next.shm_open(name, flags, mode) : (errno = ENOSYS, -1);
}

// A render node is a regular file, so the kernel refuses its requests.
EXPORT int ioctl(int file, unsigned long request, ...) {
  va_list rest;
  va_start(rest, request);
  void *argument = va_arg(rest, void *);
  va_end(rest);
  find_next();
  int result = next.ioctl(file, request, argument);
  if (result != -1 || errno != ENOTTY) return result;
  errno = answer_ioctl(file, request, argument);
  return errno ? -1 : 0;
}

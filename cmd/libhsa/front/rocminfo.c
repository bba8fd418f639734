// rocminfo looks for AMD's kernel module and its device file before it calls hsa_init, and gives up without them.
// This library answers those two questions. It is preloaded into rocminfo alone: see core.c.
#define _GNU_SOURCE
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

FILE *popen(const char *command, const char *mode) {
  FILE *(*next)(const char *, const char *) = dlsym(RTLD_NEXT, "popen");
  return next(strstr(command, "lsmod") ? "echo amdgpu" : command, mode);
}

int open(const char *path, int flags, ...) {
  int (*next)(const char *, int, ...) = dlsym(RTLD_NEXT, "open");
  va_list rest;
  va_start(rest, flags);
  int mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, int) : 0;
  va_end(rest);
  if (strcmp(path, "/sys/module/amdgpu") == 0) path = "/"; // newer releases open this rather than run lsmod
  return next(strcmp(path, "/dev/kfd") == 0 ? "/dev/null" : path, flags, mode);
}

// Finding out whose code has called the library.
#include "front.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <string.h>

enum { MAX_FRAMES = 128 };

// The segment starts as the address to look for.
static int find_segment(struct dl_phdr_info *file, size_t size, void *result) {
  (void)size;
  struct segment *segment = result;
  for (const ElfW(Phdr) *p = file->dlpi_phdr; p < file->dlpi_phdr + file->dlpi_phnum; p++) {
    uint64_t start = file->dlpi_addr + p->p_vaddr;
    if (p->p_type == PT_LOAD && segment->start - start < p->p_memsz) {
      *segment = (struct segment){file->dlpi_name, start, p->p_memsz};
      return 1;
    }
  }
  return 0;
}

// dladdr would wait for a dlopen on another thread, whose constructors may be waiting for this one.
struct segment segment_of(const void *address) {
  struct segment segment = {"", (uint64_t)address, 0};
  dl_iterate_phdr(find_segment, &segment);
  return segment;
}

static _Bool is_in(const void *code, const char *const *libraries) {
  const char *file = segment_of(code).file;
  while (*libraries && !strstr(file, *libraries)) libraries++;
  return *libraries != NULL;
}

_Bool is_vendor_runtime(const void *code) {
  static const char *const runtimes[] = {
      "/libamdhip64", "/libamdocl", "/libomptarget", "/libLLVMOffload", "/libgomp", NULL};
  return is_in(code, runtimes);
}

void prepare_backtraces(void) {
  void *frame;
  backtrace(&frame, 1);
}

_Bool runs_only_vendor_runtime(void) {
  static const char *const plumbing[] = {
      "/" PLAIN_NAME, "/libc.so", "/libpthread.so", "/libstdc++.so", "/libasan.so", "/libtsan.so", NULL};
  void *frames[MAX_FRAMES];
  _Bool found = 0;
  for (int i = 0, count = backtrace(frames, MAX_FRAMES); i < count; i++) {
    if (is_vendor_runtime(frames[i])) {
      found = 1;
    } else if (!is_in(frames[i], plumbing)) {
      return 0;
    }
  }
  return found;
}

_Bool is_within_vendor_runtime(void) {
  void *frames[MAX_FRAMES];
  int count = backtrace(frames, MAX_FRAMES);
  while (count > 0 && !is_vendor_runtime(frames[count - 1])) count--;
  return count > 0;
}

_Bool is_exiting(void) {
  void *frames[MAX_FRAMES];
  for (int i = 0, count = backtrace(frames, MAX_FRAMES); i < count; i++) {
    Dl_info caller;
    // The call is the last instruction of exit, so it would return to whatever follows.
    if (dladdr((char *)frames[i] - 1, &caller) && caller.dli_sname && strcmp(caller.dli_sname, "exit") == 0) return 1;
  }
  return 0;
}

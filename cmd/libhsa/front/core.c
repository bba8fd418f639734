// Loading the core, and keeping its Go runtime from disturbing the process.
#include "front.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

static struct core functions;
static const struct core *running;
static pthread_once_t loading = PTHREAD_ONCE_INIT;
static _Bool inherited; // the process has its parent's core, which cannot run
static char directory[PATH_MAX]; // of this file

const struct core *running_core(void) {
  if (looking_ahead) end_lookahead();
  return forked ? NULL : __atomic_load_n(&running, __ATOMIC_ACQUIRE);
}

static void *open_core(const char *path) {
  // Go's threads inherit this mask, which leaves the signals that are sent to the process to the host's threads.
  sigset_t all, mask;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &mask);
  save_fault_handlers();
  uint64_t mode = reset_float_mode();
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  restore_float_mode(mode);
  if (library) share_fault_handlers(dlsym(library, "doorbellCall"));
  pthread_sigmask(SIG_SETMASK, &mask, NULL);
  return library;
}

void forget_core(void) {
  running = NULL, inherited = 1, loading = (pthread_once_t)PTHREAD_ONCE_INIT;
  unshare_fault_handlers();
}

// Go cannot start twice, and the dynamic linker loads a file only once. So this replaces a path with that of a copy.
static void copy_core(char *path, size_t size) {
  int original = open(path, O_RDONLY | O_CLOEXEC), copy = memfd_create(CORE_NAME, MFD_CLOEXEC);
  while (sendfile(copy, original, NULL, INT_MAX) > 0) {}
  close(original);
  snprintf(path, size, "/proc/%d/fd/%d", getpid(), copy);
}

static void load_core(void) {
  static const struct front front = {
      call_program, program_signal_mask, is_helper_thread, adopt_main_mask, exit_for_main_thread, hold_stores,
      hip_sleeps};
  char path[PATH_MAX + sizeof CORE_NAME];
  snprintf(path, sizeof path, "%s/%s", directory, CORE_NAME);
  inherited ? copy_core(path, sizeof path) : watch_forks();
  prepare_backtraces();
  void *library = open_core(path);
  if (!library || !(functions.call = dlsym(library, "doorbellCall")) ||
      !(functions.notify = dlsym(library, "doorbellNotify")) || !(functions.wait = dlsym(library, "doorbellWait")) ||
      !(functions.observed = dlsym(library, "doorbellObserved")) ||
      !(functions.signal_shift = dlsym(library, "doorbellSignalShift")) ||
      !(functions.observe = dlsym(library, "doorbellObserve")) ||
      !(functions.knows = dlsym(library, "doorbellKnows")) || !(functions.start = dlsym(library, "doorbellStart")) ||
      !(functions.handlers_busy = dlsym(library, "doorbellHandlersBusy")) ||
      !(functions.is_last_thread = dlsym(library, "doorbellIsLastThread")) ||
      !(functions.main_ended = dlsym(library, "doorbellMainEnded"))) {
    fprintf(stderr, "doorbell: init: %s\n", dlerror());
    return;
  }
  uint64_t entered = enter_core();
  functions.start(&front);
  __atomic_store_n(&running, &functions, __ATOMIC_RELEASE);
  leave_core(entered);
  follow_main_thread();
}

const struct core *start_core(void) {
  pthread_once(&loading, load_core);
  return running_core();
}

// Starts the program again with the library of rocminfo.c, named by a descriptor since its path may have spaces.
static void prepare_rocminfo(char **argv) {
  static const char done[] = "DOORBELL_ROCMINFO";
  if (getenv(done)) return;
  const char *others = getenv("LD_PRELOAD");
  char *path, *preload;
  if (asprintf(&path, "%s/%s", directory, PROBE_NAME) < 0) return;
  int file = open(path, O_RDONLY);
  if (file < 0 || asprintf(&preload, "/proc/self/fd/%d:%s", file, others ? others : "") < 0) return;
  setenv("LD_PRELOAD", preload, 1);
  setenv(done, "1", 1);
  execv("/proc/self/exe", argv);
}

__attribute__((constructor)) static void prepare_library(int argc, char **argv) {
  // The path may be relative, and the program may change its directory before hsa_init.
  Dl_info self;
  if (dladdr((void *)prepare_library, &self) && realpath(self.dli_fname, directory)) *strrchr(directory, '/') = 0;

  // LLVM opens the library by its name without a version. This finds that link through our own run path, and the
  // dynamic linker then knows us by both names, wherever else the program would have looked.
  if (!dlopen(PLAIN_NAME, RTLD_LAZY | RTLD_NOLOAD)) dlerror();

  if (argc > 0 && strcmp(program_invocation_short_name, "rocminfo") == 0) prepare_rocminfo(argv);
}

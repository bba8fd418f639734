// A process whose main thread leaves by pthread_exit ends with its last thread, and Go's threads never end.
#include "front.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static pthread_key_t key;
static _Bool ended;
static uint64_t last_mask; // of the main thread

// Whichever comes second, the thread's end or the core's start, sees the other.
void follow_main_thread(void) {
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
  const struct core *core = running_core();
  if (!core || !__atomic_exchange_n(&ended, 0, __ATOMIC_SEQ_CST)) return;
  uint64_t entered = enter_core();
  core->main_ended();
  leave_core(entered);
}

void adopt_main_mask(void) { set_program_signal_mask(last_mask); }

// HIP 5's exit handlers crash on a thread that has never called it.
void exit_for_main_thread(void) {
  void *hip = dlopen("libamdhip64.so.5", RTLD_LAZY | RTLD_NOLOAD);
  int (*get_device)(int *) = hip ? dlsym(hip, "hipGetDevice") : NULL, device;
  if (get_device) get_device(&device);
  exit(0);
}

static _Bool is_last_thread(void) {
  const struct core *core = running_core();
  if (!core || syscall(SYS_gettid) != getpid()) return 0;
  uint64_t entered = enter_core();
  _Bool last = core->is_last_thread();
  leave_core(entered);
  return last;
}

// The value counts the rounds of destructors, so that this acts after those of the program's keys.
static void note_end(void *round) {
  static __thread sigset_t mask; // Go's destructor, which comes next, leaves signals blocked
  if ((uintptr_t)round == 1) pthread_sigmask(SIG_SETMASK, NULL, &mask);
  if ((uintptr_t)round < PTHREAD_DESTRUCTOR_ITERATIONS - 1) {
    pthread_setspecific(key, (char *)round + 1);
    return;
  }
  pthread_sigmask(SIG_SETMASK, &mask, NULL);
  // As the C library would. Exit handlers then find the thread's own variables, such as HIP's current device.
  if (is_last_thread()) exit(0);
  last_mask = first_signals(&mask);
  __atomic_store_n(&ended, 1, __ATOMIC_SEQ_CST);
  follow_main_thread();
}

// The thread that forks is the child's main one.
static void watch_this_thread(void) { pthread_setspecific(key, (void *)1); }

// This runs on the main thread if the library is preloaded or linked. On another, the core just starts looking early.
__attribute__((constructor)) static void watch_main_thread(void) {
  if (pthread_key_create(&key, note_end) != 0) return;
  watch_this_thread();
  pthread_atfork(NULL, NULL, watch_this_thread);
}

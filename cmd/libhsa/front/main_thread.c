// A process whose main thread leaves by pthread_exit ends with its last thread, and Go's threads never end.
#include "front.h"

#include <pthread.h>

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

void succeed_main_thread(void) { set_program_signal_mask(last_mask); }

static void note_end(void *unused) {
  (void)unused;
  sigset_t mask;
  pthread_sigmask(SIG_SETMASK, NULL, &mask);
  last_mask = first_signals(&mask);
  __atomic_store_n(&ended, 1, __ATOMIC_SEQ_CST);
  follow_main_thread();
}

// This runs on the main thread if the library is preloaded or linked. On another, the core just starts looking early.
__attribute__((constructor)) static void watch_main_thread(void) {
  pthread_key_t key;
  if (pthread_key_create(&key, note_end) == 0) pthread_setspecific(key, &ended);
}

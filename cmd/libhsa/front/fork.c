// A process that is forked after the core was loaded has none of Go's threads, so nothing would do its work. If the
// runtime had been shut down, it starts afresh. This file is for the other case.
//
// A call that has a status fails. One that has none ends the process, which would otherwise wait for ever or take the
// work for done. A child that only exits has done nothing wrong, although its runtime's destructors make such calls.
#include "handles.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { POLL_NANOSECONDS = 250000000, MAX_POLLS = 4 };

_Bool forked;
static _Bool reported;

static void report_once(void) {
  if (__atomic_exchange_n(&reported, 1, __ATOMIC_RELAXED)) return;
  dprintf(STDERR_FILENO,
          "doorbell: init: process %d was forked after hsa_init, and cannot use the GPU; fix: fork before the first "
          "use of the GPU, which a __managed__ variable puts before main, or exec in the child\n",
          getpid());
}

__attribute__((noreturn)) static void end_child(void) {
  report_once();
  abort();
}

static __thread _Bool exiting;
static int exit_status = -1; // until it is known

// HIP's destructors can wait for its threads, or for a handler of the parent's, with no call that could be refused.
static void poll_exit(int number) {
  (void)number;
  static int polls;
  polls = is_within_vendor_runtime() ? polls + 1 : 0;
  if (polls < MAX_POLLS) return;
  if (exit_status < 0) end_child();
  fflush(NULL);
  _exit(exit_status);
}

static void watch_exit(void) {
  if (exiting) return;
  exiting = 1;
  sigset_t set;
  sigemptyset(&set), sigaddset(&set, SIGRTMAX), pthread_sigmask(SIG_UNBLOCK, &set, NULL);
  next_sigaction(SIGRTMAX, &(struct sigaction){.sa_handler = poll_exit, .sa_flags = SA_RESTART}, NULL);
  struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGRTMAX};
  event._sigev_un._tid = syscall(SYS_gettid);
  const struct itimerspec period = {{0, POLL_NANOSECONDS}, {0, POLL_NANOSECONDS}};
  int timer;
  if (syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) != 0) return;
  syscall(SYS_timer_settime, timer, 0, &period, NULL);
}

static void note_exit(int status, void *unused) {
  (void)unused;
  if (!forked) return;
  exit_status = status & 0xff;
  watch_exit();
}

// The child's own exit handlers, and those of its thread, come before note_exit.
static _Bool in_exit(void) {
  if (!exiting && is_exiting()) watch_exit();
  return exiting;
}

// The child could not do this, since another thread may hold the lock. The latest handler runs first.
static void prepare_child(void) { on_exit(note_exit, NULL); }

// With no handle known, every use of one comes to refuse_handle, at no cost to other processes.
static void begin_child(void) {
  forked = has_users(), reported = 0;
  if (!forked) forget_core();
  forget_signals();
  forget_queues();
}

void watch_forks(void) { pthread_atfork(prepare_child, NULL, begin_child); }

uint32_t refuse_call(const char *name, const uint64_t *args, const void *caller) {
  if (strcmp(name, "hsa_status_string") == 0 && args[1]) {
    *(const char **)args[1] = "HSA_STATUS_ERROR: The process was forked after hsa_init.";
    return 0;
  }
  // HIP reports success for a copy that has failed.
  if (strstr(name, "_memory_async_") && is_vendor_runtime(caller)) end_child();
  if (strstr(name, "hsa_amd_signal_wait_")) return refuse_handle(), UINT32_MAX;
  if (!in_exit()) report_once();
  return strcmp(name, "hsa_init") == 0 ? STATUS_ERROR : STATUS_NOT_INITIALIZED;
}

void refuse_handle(void) {
  if (!in_exit()) end_child();
}

// An exit handler may ring a doorbell for the barriers with which a runtime drains its queues, but not for a kernel.
void refuse_store(uint64_t signal, int64_t index) {
  refuse_handle();
  const char *queue = signal ? *(const char **)(signal + SIGNAL_QUEUE_OFFSET) : NULL;
  if (!queue) return;
  const uint8_t *ring = *(const uint8_t *const *)(queue + QUEUE_BASE_OFFSET);
  uint64_t slot = (uint64_t)index % *(const uint32_t *)(queue + QUEUE_SIZE_OFFSET);
  if (ring[slot * PACKET_SIZE] == PACKET_TYPE_DISPATCH) end_child();
}

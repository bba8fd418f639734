// Taking a thread into Go and out again.
//
// Go's stacks are too small for a signal handler, and Go cannot be left by longjmp. So a thread blocks signals while it
// is there, which holds however and whenever a handler was installed.
#include "front.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define BIT(number) (UINT64_C(1) << ((number) - 1))

enum {
  SIGNAL_CANCEL = 32,
  SIGNAL_SETXID = 33,          // with which the C library makes every thread take part in setuid
  SIGNAL_STACK_SIZE = 8 << 20, // that of a thread's own stack, as a rule
  GUARD_SIZE = 64 << 10,
  MAX_HELPERS = 256,
};

// The kernel blocks neither SIGKILL nor SIGSTOP. Faults go to faults.c.
#define CORE_MASK (~(BIT(SIGKILL) | BIT(SIGSTOP) | BIT(SIGSEGV) | BIT(SIGBUS) | BIT(SIGNAL_SETXID)))

// A callback on one of Go's threads takes only the signals that it causes.
#define CALLBACK_MASK (CORE_MASK & ~(BIT(SIGILL) | BIT(SIGTRAP) | BIT(SIGABRT) | BIT(SIGFPE) | BIT(SIGSYS)))

static __thread struct {
  uint64_t mask;   // the program's, while the thread is in the core
  char *stack;     // a mapping for signal handlers, or null
  long *helper;    // its place in helpers, or null
  _Bool known;     // it has been here before
  _Bool has_stack; // for signal handlers, whosever it is
} self = {.mask = CALLBACK_MASK};

static long helpers[MAX_HELPERS];
static pthread_key_t ending;

// Unlike pthread_sigmask, this can block the signal that cancels threads, by which the core wakes a sleeper.
static uint64_t swap_mask(uint64_t mask) {
  uint64_t old;
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, &old, sizeof mask);
  return old;
}

// Go's own threads may leave the signal that cancels threads unblocked.
_Bool is_core_mask(const sigset_t *mask) { return (first_signals(mask) | BIT(SIGNAL_CANCEL)) == CORE_MASK; }

static _Bool is_own_stack(const stack_t *stack) { return self.stack && stack->ss_sp == self.stack + GUARD_SIZE; }

_Bool note_signal_stack(const stack_t *old, _Bool changed) {
  if (changed) self.has_stack = 0;
  return is_own_stack(old);
}

static void end_thread(void *unused) {
  (void)unused;
  if (self.helper) __atomic_store_n(self.helper, 0, __ATOMIC_RELAXED);
  stack_t current;
  if (next_sigaltstack(NULL, &current) == 0 && is_own_stack(&current)) {
    next_sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
  }
  if (self.stack) munmap(self.stack, GUARD_SIZE + SIGNAL_STACK_SIZE);
  self.helper = NULL, self.stack = NULL, self.has_stack = 0;
}

__attribute__((constructor)) static void watch_thread_ends(void) { pthread_key_create(&ending, end_thread); }

// Go needs a signal stack for its faults. Its own has 32 KiB, where a handler with SA_ONSTACK expects the thread's.
static void install_signal_stack(void) {
  if (!self.stack) {
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK;
    char *mapping = mmap(NULL, GUARD_SIZE + SIGNAL_STACK_SIZE, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (mapping == MAP_FAILED) return;
    mprotect(mapping, GUARD_SIZE, PROT_NONE);
    self.stack = mapping;
    pthread_setspecific(ending, &self);
  }
  next_sigaltstack(&(stack_t){.ss_sp = self.stack + GUARD_SIZE, .ss_size = SIGNAL_STACK_SIZE}, NULL);
}

static void list_helper(long thread) {
  for (long *place = helpers; place < helpers + MAX_HELPERS && !self.helper; place++) {
    long vacant = 0;
    if (__atomic_compare_exchange_n(place, &vacant, thread, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) self.helper = place;
  }
  pthread_setspecific(ending, &self);
}

_Bool is_helper_thread(long thread) {
  for (const long *place = helpers; place < helpers + MAX_HELPERS; place++) {
    if (__atomic_load_n(place, __ATOMIC_RELAXED) == thread) return 1;
  }
  return 0;
}

uint64_t enter_core(void) {
  self.mask = swap_mask(CORE_MASK);
  if (!self.known) {
    self.known = 1;
    long thread = syscall(SYS_gettid);
    if (thread != getpid() && runs_only_vendor_runtime()) list_helper(thread);
  }
  if (!is_interposed()) { // Anything may have changed since the last call.
    self.has_stack = 0;
    guard_faults();
  }
  if (!self.has_stack) {
    stack_t current;
    if (next_sigaltstack(NULL, &current) == 0 && current.ss_flags & SS_DISABLE) install_signal_stack();
    self.has_stack = 1;
  }
  return reset_float_mode();
}

void leave_core(uint64_t entered) {
  restore_float_mode(entered);
  swap_mask(self.mask);
}

uint64_t program_signal_mask(void) { return self.mask; }

void set_program_signal_mask(uint64_t mask) { self.mask = mask; }

// HIP's handlers release commands after the host has seen them complete, and use objects that HIP destroys at exit. This
// runs before those destructors, since it is registered after them. The wait is bounded, for a handler may never return.
static void await_handlers(void) {
  const struct core *core = running_core();
  for (int ms = 0; core && ms < 500; ms++) {
    uint64_t entered = enter_core();
    _Bool busy = core->handlers_busy();
    leave_core(entered);
    if (!busy) return;
    usleep(1000);
  }
}

static void await_handlers_at_exit(void) { atexit(await_handlers); }

uint64_t call_program(uint64_t function, uint64_t a, uint64_t b, uint64_t c, uint64_t d) {
  if (!self.known) { // It is one of Go's.
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    self.known = 1;
    install_signal_stack();
    pthread_once(&once, await_handlers_at_exit);
  }
  swap_mask(self.mask);
  uint64_t result = ((uint64_t(*)(uint64_t, uint64_t, uint64_t, uint64_t))function)(a, b, c, d);
  self.mask = swap_mask(CORE_MASK);
  reset_float_mode(); // A callback must not change how Go does arithmetic.
  return result;
}

// Sharing SIGSEGV and SIGBUS between the core and the program.
//
// The core faults when it is given memory that the program has unmapped or protected, and must hear of that whatever
// handlers the program, or comgr, has installed. So each action of the program's is wrapped in a handler that takes the
// core's faults and passes the rest on. Each has a wrapper of its own, so a program that has saved one and later calls
// it, or puts it back, gets the action that it stood for.
#include "front.h"

#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

typedef void handler(int number, siginfo_t *info, void *context);

static const int faults[] = {SIGSEGV, SIGBUS};
enum { FAULTS = sizeof faults / sizeof *faults };

static struct sigaction saved[FAULTS];
static handler *go_handler; // null until the core is loaded
static struct segment core_code;

static _Bool is_core_code(uint64_t address) { return address - core_code.start < core_code.size; }

#if defined(__x86_64__)

// Go cannot unwind generated code. This makes a fault there look like one in the Go function that entered that code, by
// dropping the few words that it has pushed.
static _Bool claim_for_core(ucontext_t *context) {
  enum { MAX_PUSHES = 32 };
  static const uint8_t call_rax[] = {0xff, 0xd0};
  greg_t *registers = context->uc_mcontext.gregs;
  if (is_core_code(registers[REG_RIP])) return 1;
  if (!is_core_mask(&context->uc_sigmask)) return 0;
  const uint64_t *word = (const uint64_t *)registers[REG_RSP], *end = word + MAX_PUSHES;
  while (word < end && !is_core_code(*word - sizeof call_rax)) word++;
  if (word == end || memcmp((const void *)(*word - sizeof call_rax), call_rax, sizeof call_rax) != 0) return 0;
  registers[REG_RIP] = *word, registers[REG_RSP] = (greg_t)(word + 1);
  return 1;
}

#else

static _Bool claim_for_core(ucontext_t *context) { return is_core_code(context->uc_mcontext.pc); }

#endif

static void install(int number, const struct sigaction *action, struct sigaction *old);

// It is odd while stores are held.
static uint64_t holds;

void hold_stores(_Bool held) {
  if (holds % 2 != held) __atomic_fetch_add(&holds, 1, __ATOMIC_SEQ_CST);
}

// Reports whether a fault may have come from a hold, once that is over. One that has another cause comes again.
static _Bool outlast_hold(void) {
  static __thread __attribute__((tls_model("initial-exec"))) uint64_t outlasted; // other models may call malloc
  uint64_t now;
  while ((now = __atomic_load_n(&holds, __ATOMIC_SEQ_CST)) % 2 != 0 && !forked) sched_yield();
  _Bool is_new = now != outlasted;
  outlasted = now;
  return is_new;
}

static void dispatch(const struct sigaction *action, int number, siginfo_t *info, void *context) {
  static const struct sigaction by_default = {.sa_handler = SIG_DFL};
  _Bool sent = info->si_code <= 0; // by kill or the like
  if (!sent && claim_for_core(context)) {
    go_handler(number, info, context);
  } else if (number == SIGSEGV && info->si_code == SEGV_ACCERR && outlast_hold()) {
    return;
  } else if (action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN) {
    if (action->sa_flags & SA_RESETHAND) install(number, &by_default, NULL);
    action->sa_sigaction(number, info, context); // one that takes only the number ignores the rest
  } else if (action->sa_handler == SIG_DFL || !sent) {
    // It arrives when this handler returns, so a core file shows the fault itself.
    next_sigaction(number, &by_default, NULL);
    if (syscall(SYS_rt_tgsigqueueinfo, getpid(), syscall(SYS_gettid), number, info) != 0) raise(number);
  }
}

#define EIGHT(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define EACH_WRAPPER(X) EIGHT(X, 0) EIGHT(X, 01) EIGHT(X, 02) EIGHT(X, 03) EIGHT(X, 04) EIGHT(X, 05) // in octal
enum { WRAPPERS = 48 };

// Places are only ever filled, so no lock is needed: handlers and forked children call sigaction too.
static struct {
  struct sigaction action;
  _Bool taken, ready;
} wrapped[WRAPPERS];

#define DEFINE(n) \
  static void wrapper_##n(int number, siginfo_t *info, void *at) { dispatch(&wrapped[n].action, number, info, at); }
EACH_WRAPPER(DEFINE)

#define LIST(n) wrapper_##n,
static handler *const wrappers[WRAPPERS] = {EACH_WRAPPER(LIST)};

static _Bool is_same(const struct sigaction *a, const struct sigaction *b) {
  return a->sa_handler == b->sa_handler && a->sa_flags == b->sa_flags &&
         first_signals(&a->sa_mask) == first_signals(&b->sa_mask);
}

// Returns null once all are in use.
static handler *wrapper_for(const struct sigaction *action) {
  for (int i = 0; i < WRAPPERS; i++) {
    if (!__atomic_exchange_n(&wrapped[i].taken, 1, __ATOMIC_RELAXED)) {
      wrapped[i].action = *action;
      __atomic_store_n(&wrapped[i].ready, 1, __ATOMIC_RELEASE);
    }
    if (__atomic_load_n(&wrapped[i].ready, __ATOMIC_ACQUIRE) && is_same(&wrapped[i].action, action)) return wrappers[i];
  }
  return NULL;
}

void unwrap_action(struct sigaction *action) {
  for (int i = 0; i < WRAPPERS; i++) {
    if (action->sa_sigaction == wrappers[i]) *action = wrapped[i].action;
  }
}

enum { WRAPPER_FLAGS = SA_SIGINFO | SA_ONSTACK };

static void install(int number, const struct sigaction *action, struct sigaction *old) {
  struct sigaction ours = *action;
  handler *wrapper = wrapper_for(action);
  if (wrapper) {
    ours.sa_sigaction = wrapper;
    ours.sa_flags = (action->sa_flags & ~SA_RESETHAND) | WRAPPER_FLAGS;
  }
  next_sigaction(number, &ours, old);
}

static void guard(int number) {
  struct sigaction seen, action, replaced;
  if (next_sigaction(number, NULL, &seen) != 0) return;
  action = seen;
  unwrap_action(&action);
  if (action.sa_handler != seen.sa_handler && (seen.sa_flags & WRAPPER_FLAGS) == WRAPPER_FLAGS) return;
  install(number, &action, &replaced);
  if (!is_same(&replaced, &seen)) { // Another thread got in between, and its action is the newer.
    unwrap_action(&replaced);
    install(number, &replaced, NULL);
  }
}

void guard_faults(void) {
  if (!__atomic_load_n(&go_handler, __ATOMIC_ACQUIRE)) return;
  int old_errno = errno;
  for (int i = 0; i < FAULTS; i++) guard(faults[i]);
  errno = old_errno;
}

void save_fault_handlers(void) {
  for (int i = 0; i < FAULTS; i++) next_sigaction(faults[i], NULL, &saved[i]);
}

void unshare_fault_handlers(void) {
  for (int i = 0; go_handler && i < FAULTS; i++) {
    struct sigaction action;
    if (next_sigaction(faults[i], NULL, &action) != 0) continue;
    unwrap_action(&action);
    next_sigaction(faults[i], &action, NULL);
  }
  go_handler = NULL, core_code.size = 0;
}

void share_fault_handlers(const void *code) {
  core_code = segment_of(code);
  for (int i = 0; i < FAULTS; i++) {
    struct sigaction current;
    // If it is not Go's, another thread has just installed it.
    if (next_sigaction(faults[i], NULL, &current) != 0 || !is_core_code((uint64_t)current.sa_sigaction)) continue;
    __atomic_store_n(&go_handler, current.sa_sigaction, __ATOMIC_RELEASE);
    install(faults[i], &saved[i], NULL);
  }
  guard_faults();
}

// The C library's functions that set signal handlers and their stacks. Where this library comes first, as when it is
// preloaded, they keep what faults.c and threads.c have installed in force, and out of the program's sight. Elsewhere
// enter_core has to look for changes each time.
#include "front.h"

#include <dlfcn.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SETTERS(X) X(signal) X(bsd_signal) X(ssignal) X(sysv_signal) X(__sysv_signal) X(sigset)

static struct {
  __typeof__(sigaction) *sigaction;
#define FIELD(name) sighandler_t (*name)(int number, sighandler_t handler);
  SETTERS(FIELD)
  _Bool interposed, found;
} next;

// If the C library comes before this one, it is not next.
static void *find(const char *name) {
  void *function = dlsym(RTLD_NEXT, name);
  return function ? function : dlsym(RTLD_DEFAULT, name);
}

// Another library's constructor may call before ours has run. A signal handler, which could not do this, comes later.
__attribute__((constructor)) static void find_next(void) {
  if (__atomic_load_n(&next.found, __ATOMIC_ACQUIRE)) return;
  next.sigaction = find("sigaction");
#define FIND(name) next.name = find(#name);
  SETTERS(FIND)
  next.interposed = segment_of(dlsym(RTLD_DEFAULT, "sigaction")).start == segment_of(find_next).start;
  __atomic_store_n(&next.found, 1, __ATOMIC_RELEASE);
}

_Bool is_interposed(void) { return next.interposed; }

int next_sigaction(int number, const struct sigaction *action, struct sigaction *old) {
  find_next();
  return next.sigaction(number, action, old);
}

int next_sigaltstack(const stack_t *stack, stack_t *old) { return syscall(SYS_sigaltstack, stack, old); }

static _Bool is_fault(int number) { return number == SIGSEGV || number == SIGBUS; }

EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *old) {
  int result = next_sigaction(number, action, old);
  if (result != 0 || !is_fault(number)) return result;
  if (old) unwrap_action(old);
  if (action) guard_faults();
  return 0;
}

static sighandler_t after_setting(int number, sighandler_t previous) {
  if (!is_fault(number)) return previous;
  struct sigaction old = {.sa_handler = previous};
  unwrap_action(&old);
  guard_faults();
  return old.sa_handler;
}

#define DEFINE(name)                                           \
  EXPORT sighandler_t name(int number, sighandler_t handler) { \
    find_next();                                               \
    return after_setting(number, next.name(number, handler));  \
  }
SETTERS(DEFINE)

EXPORT int sigaltstack(const stack_t *stack, stack_t *old) {
  stack_t previous;
  if (next_sigaltstack(stack, &previous) != 0) return -1;
  if (note_signal_stack(&previous, stack != NULL)) previous = (stack_t){.ss_flags = SS_DISABLE};
  if (old) *old = previous;
  return 0;
}

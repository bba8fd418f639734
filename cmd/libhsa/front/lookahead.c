// Finding a producer that makes a packet's header valid before it has written the rest, even for one instruction.
//
// No poller can be sure to see that, and the signals by which a thread could be stepped or trapped are the program's.
// So a copy of the process, whose signals are ours, runs ahead from the claim, one instruction at a time, and looks at
// the slot after each. The copy has no effect: it cannot write shared memory, and it ends at the next function of the
// API or the first system call.
#include "front.h"

_Bool looking_ahead;

#if defined(__x86_64__)

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

enum {
  // A mistake in how packets are written shows in the first ones. A process with more memory takes longer to copy.
  MAX_LOOKAHEADS = 32,
  MAX_COPYING_NANOSECONDS = 100000000,
  MAX_STEPS = 8000, // binding a function lazily takes about a thousand
  MAX_STEPS_IN_ALL = 64000,

  PAUSE_NANOSECONDS = 100000,
  MAX_PAUSES = 30000,

  TRAP_FLAG = 0x100,
};

// What the copy tells the process, on a page that they share.
struct outcome {
  struct lookahead slot;
  uint64_t steps;
  _Bool valid, changed;
};

static struct outcome *outcome;
static const uint8_t *watched;

// Lets the copy go past a sleep or some output, which programs put between two stores.
static _Bool skip_system_call(greg_t *registers) {
  switch (registers[REG_RAX]) {
    case SYS_write: registers[REG_RAX] = registers[REG_RDX]; break;
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_sched_yield: registers[REG_RAX] = 0; break;
    default: return 0;
  }
  registers[REG_RIP] += 2;
  return 1;
}

static void step(int number, siginfo_t *info, void *context) {
  (void)info;
  if (number != SIGTRAP || ++outcome->steps > MAX_STEPS) end_lookahead();
  struct lookahead *slot = &outcome->slot;
  if (!outcome->valid) {
    memcpy(slot->early, watched, PACKET_SIZE);
    outcome->valid = watched[0] != PACKET_TYPE_INVALID;
  } else if (memcmp(slot->early, watched, PACKET_SIZE) != 0) {
    memcpy(slot->late, watched, PACKET_SIZE);
    outcome->changed = 1;
  }
  greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
  for (;;) {
    const uint8_t *next = (const uint8_t *)registers[REG_RIP];
    _Bool enters_kernel = next[0] == 0xcd || (next[0] == 0x0f && (next[1] == 0x05 || next[1] == 0x34));
    if (!enters_kernel) break;
    if (next[1] != 0x05 || !skip_system_call(registers)) end_lookahead();
  }
  registers[REG_EFL] |= TRAP_FLAG;
}

// Reads lines such as "7f12a000-7f12b000 rw-s ...".
static void protect_shared_memory(void) {
  static char chunk[4096];
  char line[48];
  size_t length = 0;
  long file = syscall(SYS_open, "/proc/self/maps", O_RDONLY), count;
  while ((count = syscall(SYS_read, file, chunk, sizeof chunk)) > 0) {
    for (long i = 0; i < count; i++) {
      if (chunk[i] != '\n') {
        if (length < sizeof line - 1) line[length++] = chunk[i];
        continue;
      }
      line[length] = 0, length = 0;
      char *rest;
      uint64_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);
      _Bool exposed = rest[2] == 'w' && rest[4] == 's' && start != (uint64_t)outcome;
      if (exposed && syscall(SYS_mprotect, start, end - start, PROT_READ) != 0) end_lookahead();
    }
  }
  if (count < 0) end_lookahead();
}

// Returns to the program, in the copy, with a trap after every instruction.
static void begin_stepping(void) {
  static char stack[64 << 10];
  static const int caught[] = {SIGTRAP, SIGSEGV, SIGBUS, SIGILL, SIGFPE};
  looking_ahead = 1;
  protect_shared_memory();
  if (next_sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL) != 0) end_lookahead();
  sigset_t blocked;
  sigfillset(&blocked);
  for (size_t i = 0; i < sizeof caught / sizeof *caught; i++) {
    struct sigaction action = {.sa_sigaction = step, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    if (next_sigaction(caught[i], &action, NULL) != 0) end_lookahead();
    sigdelset(&blocked, caught[i]);
  }
  pthread_sigmask(SIG_SETMASK, &blocked, NULL);
  __asm__ volatile("int3" ::: "memory");
}

// If it is stepped itself, its system call brings the handler here.
void end_lookahead(void) {
  for (;;) __asm__ volatile("syscall" ::"a"(SYS_exit_group), "D"(0) : "rcx", "r11", "memory");
}

// The copy may be stuck on a lock that another thread held.
static void reap(pid_t copy) {
  for (int pauses = 0; waitpid(copy, NULL, __WCLONE | WNOHANG) == 0; pauses++) {
    if (pauses == MAX_PAUSES) kill(copy, SIGKILL);
    nanosleep(&(struct timespec){.tv_nsec = PAUSE_NANOSECONDS}, NULL);
  }
}

static uint64_t processor_time(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

_Bool look_ahead(uint64_t slot, const void *caller, struct lookahead *found) {
  static uint64_t lookaheads, copying, steps;
  static _Bool busy; // it guards all that is static here
  if (__atomic_exchange_n(&busy, 1, __ATOMIC_ACQUIRE)) return 0;
  _Bool changed = 0;
  int old_errno = errno;
  outcome = MAP_FAILED;
  // A vendor's runtime gets the cheaper checks only: its processes are large, and its code is well tried.
  if (lookaheads++ < MAX_LOOKAHEADS && copying < MAX_COPYING_NANOSECONDS && steps < MAX_STEPS_IN_ALL &&
      !is_vendor_runtime(caller)) {
    outcome = mmap(NULL, sizeof *outcome, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  }
  if (outcome != MAP_FAILED) {
    sigset_t all, mask;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    watched = (const uint8_t *)slot;
    uint64_t start = processor_time();
    // Unlike fork, this runs no handlers, sends no SIGCHLD, and is hidden from wait and from debuggers.
    pid_t copy = syscall(SYS_clone, CLONE_UNTRACED, 0, 0, 0, 0);
    if (copy == 0) {
      begin_stepping();
      return 0;
    }
    copying += processor_time() - start;
    if (copy > 0) reap(copy);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    steps += outcome->steps, changed = outcome->changed, *found = outcome->slot;
    munmap(outcome, sizeof *outcome);
  }
  errno = old_errno;
  __atomic_store_n(&busy, 0, __ATOMIC_RELEASE);
  return changed;
}

#else

_Bool look_ahead(uint64_t slot, const void *caller, struct lookahead *found) {
  (void)slot, (void)caller, (void)found;
  return 0;
}

void end_lookahead(void) { __builtin_trap(); }

#endif

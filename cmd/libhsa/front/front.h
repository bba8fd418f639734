// What the files of the front share. The front is the C half of the library, and the core is its Go half: see main.go.
//
// Every argument of HSA's API is a number, a pointer or a struct of one 64-bit handle, and all of those are passed
// alike. So AMD's headers are not needed.
#define _GNU_SOURCE
#include <signal.h>
#include <stdint.h>
#include <time.h>

#include "../bridge.h"
#include "float_mode.h"

// Everything else is hidden.
#define EXPORT __attribute__((visibility("default")))

// A test holds these against the Go code and AMD's headers.
enum {
  STATUS_ERROR = 0x1000,
  STATUS_NOT_INITIALIZED = 0x100B,
  STATUS_REFCOUNT_OVERFLOW = 0x100C,
  RESULT_INTERRUPTED = 0x7FFFFFFF,

  RESERVE_UNREGISTERED = 1,

  CONDITION_EQ = 0,
  CONDITION_NE = 1,
  CONDITION_LT = 2,

  SIGNAL_VALUE_OFFSET = 8,
  SIGNAL_QUEUE_OFFSET = 48,
  SIGNAL_WAKE_FLAGS_OFFSET = 64,
  SIGNAL_STRIDE = 128,
  QUEUE_BASE_OFFSET = 8,
  QUEUE_SIZE_OFFSET = 24,
  QUEUE_WRITE_INDEX_OFFSET = 56,
  QUEUE_READ_INDEX_OFFSET = 128,

  PACKET_SIZE = 64,
  PACKET_TYPE_INVALID = 1,
  PACKET_TYPE_DISPATCH = 2,

  EVENT_WILL_CHANGE = 0,
  EVENT_LOADED = 1,
  EVENT_SAW = 2,
  EVENT_USED_INDEX = 3,
  EVENT_CLAIMED = 4,
  EVENT_PREMATURE = 5,

  HANDLE_SIGNAL = 0,
  HANDLE_QUEUE = 1,
};

static inline uint64_t nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

// Returns the part of a set that the kernel knows, with signal 1 in bit 0.
static inline uint64_t first_signals(const sigset_t *set) { return set->__val[0]; }

// core.c

// Whether the core must hear of each use of a signal or an index. It is brought up to date by hsa_init.
extern _Bool observed_by_core;

// How far below its handle the library reaches a signal, so that a check can tell whether the program touches it too.
// The first hsa_init sets it, and it is nearly always 0.
extern uint64_t signal_shift;

// Returns null before the core is loaded, and in a process that was forked while it had users, where Go's threads are gone.
const struct core *running_core(void);

// Loads the core if need be. If it cannot be had, this says why and returns null.
const struct core *start_core(void);

// Makes a forked child load a core of its own, when it needs one.
void forget_core(void);

// entries.c

// Calls one of the API's functions.
uint32_t call_core(const char *name, uint64_t *args);

// users.c

// Reports whether some hsa_init has had no hsa_shut_down.
_Bool has_users(void);

// threads.c

// These go around each call of the core. No signal handler of the program's runs between them.
uint64_t enter_core(void);
void leave_core(uint64_t entered);

// Reports whether a signal mask is that of a thread which is in Go.
_Bool is_core_mask(const sigset_t *mask);

// Says that the program has changed the thread's signal stack, and reports whether the old one was the library's.
_Bool note_signal_stack(const stack_t *old, _Bool changed);

uint64_t call_program(uint64_t function, uint64_t a, uint64_t b, uint64_t c, uint64_t d);
uint64_t program_signal_mask(void);
void set_program_signal_mask(uint64_t mask);
_Bool is_helper_thread(long thread);

// faults.c

// These go around the loading of the core. Its code is the segment that holds the address, or none if it is null.
void save_fault_handlers(void);
void share_fault_handlers(const void *core_code);

// Undoes that, for a core that will never run again.
void unshare_fault_handlers(void);

// Puts the library's handlers back in front of the program's, if those have replaced them.
void guard_faults(void);

// See struct front.
void hold_stores(_Bool held);

// hip.c

// Replaces some of HIP's imports, if it is loaded.
void follow_hip(void);

// See struct front.
uint64_t hip_sleeps(void);

// interpose.c

// Reports whether the program's calls of sigaction and its kin reach this library.
_Bool is_interposed(void);

// The C library's own.
int next_sigaction(int number, const struct sigaction *action, struct sigaction *old);
int next_sigaltstack(const stack_t *stack, stack_t *old);

// Replaces one of the library's fault handlers with the program's action that it stands for. It is in faults.c.
void unwrap_action(struct sigaction *action);

// callers.c

// The segment of a loaded file that holds an address.
struct segment {
  const char *file; // "" for the program, and for an address that is in none
  uint64_t start, size;
};
struct segment segment_of(const void *address);

// Reports whether code belongs to HIP, or a runtime like it.
_Bool is_vendor_runtime(const void *code);

// Loads what the next three need, which they could not do safely on every thread.
void prepare_backtraces(void);

// Reports whether the thread's stack holds calls of a vendor's runtime, and none of the program's.
_Bool runs_only_vendor_runtime(void);

// Reports whether it holds any call of a vendor's runtime.
_Bool is_within_vendor_runtime(void);

// Reports whether the thread is within exit.
_Bool is_exiting(void);

// fork.c

// Whether this process was forked while the runtime had users.
extern _Bool forked;

// Begins to look out for that.
void watch_forks(void);

// These answer for the core in such a process. The last two end it, unless it is exiting.
uint32_t refuse_call(const char *name, const uint64_t *args, const void *caller);
void refuse_handle(void);
void refuse_store(uint64_t signal, int64_t index);

// main_thread.c

// Tells the core, once it runs, if the main thread has ended.
void follow_main_thread(void);

void adopt_main_mask(void);
void exit_for_main_thread(void);

// lookahead.c

// Two states of a ring slot, of which the first had a valid header already.
struct lookahead {
  uint64_t index;
  uint8_t early[PACKET_SIZE], late[PACKET_SIZE];
};

// Single-steps a forked copy of the process as the caller of the API fills a slot, and reports whether it changed the
// slot once it was valid. Like fork, it also returns in the copy, where looking_ahead is set.
_Bool look_ahead(uint64_t slot, const void *caller, struct lookahead *found);
extern _Bool looking_ahead;
__attribute__((noreturn)) void end_lookahead(void);

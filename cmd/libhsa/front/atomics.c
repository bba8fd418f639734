// Operations on the value of a signal and the indexes of a queue. They enter Go only to wake someone or to sleep.
// Every one is sequentially consistent, which serves for all the memory orders that their names offer.
#include "handles.h"

#include <sched.h>

#define ORDER __ATOMIC_SEQ_CST

// Each macro gives a function its names: one for each memory order, as HSA 1.0 and 1.1 spell them.
#define NAME(function, name) EXPORT __typeof__(function) hsa_##name __attribute__((alias(#function)));
#define ACQUIRING(f) NAME(f, f##_relaxed) NAME(f, f##_acquire) NAME(f, f##_scacquire)
#define RELEASING(f) NAME(f, f##_relaxed) NAME(f, f##_release) NAME(f, f##_screlease)
#define UPDATING(f) \
  ACQUIRING(f) NAME(f, f##_release) NAME(f, f##_screlease) NAME(f, f##_acq_rel) NAME(f, f##_scacq_screl)

uint64_t signal_shift;

static void *field_of(uint64_t signal, int offset) {
  return (void *)(signal - __atomic_load_n(&signal_shift, __ATOMIC_RELAXED) + offset);
}

// What is no signal has nothing to load, and the core reports a store to it.
static int64_t *value_of(uint64_t signal) {
  static int64_t nowhere;
  return is_signal(signal) ? field_of(signal, SIGNAL_VALUE_OFFSET) : &nowhere;
}

static int64_t notify(uint64_t signal, int64_t result) {
  uint32_t *wake_flags = field_of(signal, SIGNAL_WAKE_FLAGS_OFFSET);
  if (is_signal(signal) && !__atomic_load_n(wake_flags, ORDER)) return result;
  const struct core *core = running_core();
  if (core) {
    uint64_t entered = enter_core();
    core->notify(signal);
    leave_core(entered);
  } else if (forked) {
    refuse_store(signal, __atomic_load_n(value_of(signal), ORDER));
  }
  return result;
}

_Bool observed_by_core;

static _Bool is_observed(void) { return __atomic_load_n(&observed_by_core, __ATOMIC_RELAXED); }

static uint64_t observe(uint32_t event, uint64_t subject, uint64_t detail) {
  const struct core *core;
  if (!is_observed() || !(core = running_core())) return 0;
  uint64_t entered = enter_core(), result = core->observe(event, subject, detail);
  leave_core(entered);
  return result;
}

static int64_t seen(uint32_t event, uint64_t signal, int64_t value) {
  if (is_observed()) observe(event, signal, 0);
  return value;
}

static int64_t peek(uint64_t signal) { return __atomic_load_n(value_of(signal), ORDER); }

static int64_t signal_load(uint64_t signal) { return seen(EVENT_LOADED, signal, peek(signal)); }
ACQUIRING(signal_load)

#define UPDATE(function, builtin)                                         \
  static int64_t function(uint64_t signal, int64_t operand) {             \
    if (is_observed()) observe(EVENT_WILL_CHANGE, signal, 0);             \
    return notify(signal, builtin(value_of(signal), operand, ORDER));     \
  }

UPDATE(signal_store, __atomic_exchange_n) RELEASING(signal_store)
UPDATE(signal_add, __atomic_fetch_add) UPDATING(signal_add)
UPDATE(signal_subtract, __atomic_fetch_sub) UPDATING(signal_subtract)
UPDATE(signal_and, __atomic_fetch_and) UPDATING(signal_and)
UPDATE(signal_or, __atomic_fetch_or) UPDATING(signal_or)
UPDATE(signal_xor, __atomic_fetch_xor) UPDATING(signal_xor)

static int64_t signal_exchange(uint64_t signal, int64_t value) {
  return seen(EVENT_SAW, signal, signal_store(signal, value));
}
UPDATING(signal_exchange)

// A silent store need not wake anyone, but a card's packet processor would see it.
NAME(signal_store, signal_silent_store_relaxed)
NAME(signal_store, signal_silent_store_screlease)

// A compare-and-swap that fails is about to be tried again, often until a thread that has no core gets its turn. So
// it yields.
static int64_t signal_cas(uint64_t signal, int64_t expected, int64_t value) {
  observe(EVENT_WILL_CHANGE, signal, 0);
  if (!__atomic_compare_exchange_n(value_of(signal), &expected, value, 0, ORDER, ORDER)) sched_yield();
  return seen(EVENT_SAW, signal, notify(signal, expected));
}
UPDATING(signal_cas)

static int holds(uint32_t condition, int64_t observed, int64_t value) {
  switch (condition) {
    case CONDITION_EQ: return observed == value;
    case CONDITION_NE: return observed != value;
    case CONDITION_LT: return observed < value;
    default: return observed >= value;
  }
}

// Returns a value for which a condition holds.
static int64_t satisfying_value(uint32_t condition, int64_t value) {
  return condition == CONDITION_NE || condition == CONDITION_LT ? (int64_t)((uint64_t)value - 1) : value;
}

// How long a waiter polls before it sleeps: a few times what sleeping and waking cost.
enum { SPIN_NANOSECONDS = 50000 };

static int64_t await(uint64_t signal, uint32_t condition, int64_t value, uint64_t timeout) {
  int64_t observed = peek(signal);
  // A core that observes waits does the polling itself.
  uint64_t spin = is_observed() ? 0 : SPIN_NANOSECONDS;
  uint64_t start = nanoseconds(), waited = 0;
  while (waited < timeout && waited < spin) {
    waited = nanoseconds() - start;
    observed = peek(signal);
    if (holds(condition, observed, value)) return observed;
  }
  const struct core *core = running_core();
  // The thread comes back for each POSIX signal, whose handler runs in leave_core and need not return.
  for (_Bool interrupted = 1; core && interrupted && waited < timeout; waited = nanoseconds() - start) {
    uint64_t entered = enter_core();
    observed = core->wait(signal, condition, value, timeout - waited, &interrupted);
    leave_core(entered);
    if (holds(condition, observed, value)) break;
    core = running_core(); // a handler may have forked
  }
  if (!forked) return observed;
  refuse_handle();
  return satisfying_value(condition, value); // so that a runtime's destructors come to an end
}

static int64_t signal_wait(uint64_t signal, uint32_t condition, int64_t value, uint64_t timeout, uint32_t hint) {
  (void)hint; // a waiter that stayed active would take a core from the kernels
  int64_t first = peek(signal);
  if (holds(condition, first, value) || !timeout) return seen(EVENT_LOADED, signal, first);
  return seen(EVENT_SAW, signal, await(signal, condition, value, timeout));
}
ACQUIRING(signal_wait)

static uint64_t *index_at(char *queue, int offset) {
  static uint64_t nowhere;
  return is_queue(queue) ? (uint64_t *)(queue + offset) : &nowhere;
}

static uint64_t *read_index(char *queue) { return index_at(queue, QUEUE_READ_INDEX_OFFSET); }
static uint64_t *write_index(char *queue) { return index_at(queue, QUEUE_WRITE_INDEX_OFFSET); }

// A lookahead goes on through these, since a producer looks at the read index before it fills its slot.
static uint64_t used_index(char *queue, uint64_t index) {
  if (is_observed() && !looking_ahead) observe(EVENT_USED_INDEX, (uint64_t)queue, 0);
  return index;
}

static void claimed(char *queue, uint64_t index, const void *caller) {
  struct lookahead found;
  uint64_t slot = observe(EVENT_CLAIMED, (uint64_t)queue, index);
  if (!slot || !look_ahead(slot, caller, &found)) return;
  found.index = index;
  observe(EVENT_PREMATURE, (uint64_t)queue, (uint64_t)&found);
}

static uint64_t queue_load_read_index(char *queue) {
  return used_index(queue, __atomic_load_n(read_index(queue), ORDER));
}
ACQUIRING(queue_load_read_index)

static uint64_t queue_load_write_index(char *queue) {
  return used_index(queue, __atomic_load_n(write_index(queue), ORDER));
}
ACQUIRING(queue_load_write_index)

static void queue_store_read_index(char *queue, uint64_t index) { __atomic_store_n(read_index(queue), index, ORDER); }
RELEASING(queue_store_read_index)

static void queue_store_write_index(char *queue, uint64_t index) {
  uint64_t first = __atomic_exchange_n(write_index(queue), index, ORDER);
  if (is_observed() && index > first) claimed(queue, first, __builtin_return_address(0));
}
RELEASING(queue_store_write_index)

static uint64_t queue_add_write_index(char *queue, uint64_t count) {
  uint64_t first = __atomic_fetch_add(write_index(queue), count, ORDER);
  if (is_observed() && count) claimed(queue, first, __builtin_return_address(0));
  return first;
}
UPDATING(queue_add_write_index)

static uint64_t queue_cas_write_index(char *queue, uint64_t expected, uint64_t index) {
  if (!__atomic_compare_exchange_n(write_index(queue), &expected, index, 0, ORDER, ORDER)) {
    sched_yield();
  } else if (is_observed() && index > expected) {
    claimed(queue, expected, __builtin_return_address(0));
  }
  return expected;
}
UPDATING(queue_cas_write_index)

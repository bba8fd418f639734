// Telling signals and queues from other numbers, for the functions that have no status and use them in place.
#include "handles.h"

const void *known_signal_pages[KNOWN_SLOTS], *known_queues[KNOWN_SLOTS];

static _Bool core_knows(uint32_t kind, uint64_t handle) {
  const struct core *core = running_core();
  if (forked) refuse_handle();
  if (!core) return 0;
  uint64_t entered = enter_core();
  _Bool known = core->knows(kind, handle);
  leave_core(entered);
  return known;
}

_Bool learn_signal(uint64_t signal) {
  if (!signal || !core_knows(HANDLE_SIGNAL, signal)) return 0;
  __atomic_store_n(&known_signal_pages[slot_of(signal)], page_of(signal), __ATOMIC_RELAXED);
  return 1;
}

_Bool learn_queue(const void *queue) {
  if (!core_knows(HANDLE_QUEUE, (uint64_t)queue)) return 0;
  __atomic_store_n(&known_queues[slot_of((uint64_t)queue)], queue, __ATOMIC_RELAXED);
  return 1;
}

void forget_queue(uint64_t queue) { __atomic_store_n(&known_queues[slot_of(queue)], 0, __ATOMIC_RELAXED); }

void forget_queues(void) {
  for (uint64_t i = 0; i < KNOWN_SLOTS; i++) forget_queue(i * KNOWN_PAGE);
}

void forget_signals(void) {
  for (uint64_t i = 0; i < KNOWN_SLOTS; i++) __atomic_store_n(&known_signal_pages[i], 0, __ATOMIC_RELAXED);
}

// Handles that the core has confirmed are remembered, so checking one takes a load and a comparison.
#include "front.h"

enum { KNOWN_SLOTS = 1024, KNOWN_PAGE = 4096 };

// The memory of signals is never given back, so a page of it is safe for good. A queue's is safe until it is destroyed.
extern const void *known_signal_pages[KNOWN_SLOTS], *known_queues[KNOWN_SLOTS];

_Bool learn_signal(uint64_t signal);
_Bool learn_queue(const void *queue);
void forget_queue(uint64_t queue);
void forget_queues(void);
void forget_signals(void);

static inline uint64_t slot_of(uint64_t handle) { return handle / KNOWN_PAGE % KNOWN_SLOTS; }

// A handle that is not aligned has a page of its own, which is never known.
static inline const void *page_of(uint64_t signal) {
  return (void *)(signal & ~(uint64_t)(KNOWN_PAGE - SIGNAL_STRIDE));
}

// Reports whether there is, or once was, a signal at an address.
static inline _Bool is_signal(uint64_t signal) {
  const void *known = __atomic_load_n(&known_signal_pages[slot_of(signal)], __ATOMIC_RELAXED);
  return (known && known == page_of(signal)) || learn_signal(signal);
}

static inline _Bool is_queue(const void *queue) {
  const void *known = __atomic_load_n(&known_queues[slot_of((uint64_t)queue)], __ATOMIC_RELAXED);
  return (known && known == queue) || learn_queue(queue);
}

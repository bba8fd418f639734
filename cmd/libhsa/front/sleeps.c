// HIP waits for an interprocess event by polling memory, and shows that only by its sleeps. They are counted here, so that
// the core can tell a wait for an event that will never complete from a program that has given up on it.
#include "front.h"

static uint64_t sleeps;
static struct segment hip; // empty until the core first asks, since finding it is not safe in a signal handler

uint64_t hip_sleeps(void) {
  if (!hip.size) {
    struct segment found = code_of("/libamdhip64");
    hip.start = found.start;
    __atomic_store_n(&hip.size, found.size, __ATOMIC_RELEASE);
  }
  return __atomic_load_n(&sleeps, __ATOMIC_RELAXED);
}

EXPORT int nanosleep(const struct timespec *duration, struct timespec *left) {
  uint64_t size = __atomic_load_n(&hip.size, __ATOMIC_ACQUIRE);
  if (size && (uint64_t)__builtin_return_address(0) - hip.start < size) __atomic_fetch_add(&sleeps, 1, __ATOMIC_RELAXED);
  return next_nanosleep(duration, left);
}

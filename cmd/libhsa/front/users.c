// hsa_init and hsa_shut_down. The front counts the runtime's users, and the core hears only of the first and the last.
#include "front.h"

static int32_t users;

_Bool has_users(void) { return __atomic_load_n(&users, __ATOMIC_ACQUIRE) != 0; }

// Adds to the count unless it is 0, or full, and returns what it was.
static int32_t count_users(int32_t change) {
  int32_t seen = __atomic_load_n(&users, __ATOMIC_ACQUIRE);
  while (seen != 0 && (int64_t)seen + change <= INT32_MAX &&
         !__atomic_compare_exchange_n(&users, &seen, seen + change, 1, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)) {}
  return seen;
}

EXPORT uint32_t hsa_init(void) {
  static const void *last_caller;
  if (forked) return refuse_call("hsa_init", NULL, NULL);
  const void *caller = __builtin_return_address(0);
  if (__atomic_exchange_n(&last_caller, caller, __ATOMIC_RELAXED) != caller) follow_hip();
  int32_t before = count_users(1);
  if (before == INT32_MAX) return STATUS_REFCOUNT_OVERFLOW;
  if (before != 0) return 0;
  if (!start_core()) return STATUS_ERROR;
  uint32_t status = call_core("hsa_init", (uint64_t[1]){0});
  // If another thread was first too, the core has one user too many.
  if (status == 0 && __atomic_fetch_add(&users, 1, __ATOMIC_ACQ_REL) != 0) call_core("hsa_shut_down", (uint64_t[1]){0});
  return status;
}

EXPORT uint32_t hsa_shut_down(void) {
  if (forked) return refuse_call("hsa_shut_down", NULL, NULL);
  int32_t before = count_users(-1);
  if (before == 0) return STATUS_NOT_INITIALIZED;
  return before == 1 ? call_core("hsa_shut_down", (uint64_t[1]){0}) : 0;
}

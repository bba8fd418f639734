// The functions that are passed on to the core.
#include "handles.h"

#include <string.h>

// The functions that return an index rather than a status, and which argument is their timeout.
static _Bool is_wait(const char *name) { return strstr(name, "hsa_amd_signal_wait_") != NULL; }
enum { TIMEOUT_ARGUMENT = 4 };

static uint32_t enter(const char *name, uint64_t *args, const void *caller) {
  const struct core *core = running_core();
  if (!core) {
    if (forked) return refuse_call(name, args, caller);
    if (is_wait(name)) return UINT32_MAX;
    if (strcmp(name, "hsa_init") != 0 && strcmp(name, "hsa_status_string") != 0) return STATUS_NOT_INITIALIZED;
    if (!(core = start_core())) return STATUS_ERROR;
  }
  uint64_t entered = enter_core();
  uint32_t result = core->call(name, args);
  if (strcmp(name, "hsa_init") == 0) {
    __atomic_store_n(&observed_by_core, core->observed(), __ATOMIC_RELAXED);
    __atomic_store_n(&signal_shift, core->signal_shift(), __ATOMIC_RELAXED);
  }
  if (strcmp(name, "hsa_queue_destroy") == 0) forget_queue(args[0]);
  if (strcmp(name, "hsa_shut_down") == 0) forget_queues();
  leave_core(entered);
  return result;
}

// A wait comes back for each POSIX signal, so that the handler runs outside Go, and is then made again.
static uint32_t enter_wait(const char *name, uint64_t *args, const void *caller) {
  for (;;) {
    uint64_t start = nanoseconds();
    uint32_t result = enter(name, args, caller);
    if (result != RESULT_INTERRUPTED) return result;
    if (is_wait(name)) {
      uint64_t waited = nanoseconds() - start, *timeout = &args[TIMEOUT_ARGUMENT];
      *timeout -= waited < *timeout ? waited : *timeout;
    }
  }
}

#define LIST_0(type)
#define LIST_1(type) type a
#define LIST_2(type) LIST_1(type), type b
#define LIST_3(type) LIST_2(type), type c
#define LIST_4(type) LIST_3(type), type d
#define LIST_5(type) LIST_4(type), type e
#define LIST_6(type) LIST_5(type), type f
#define LIST_7(type) LIST_6(type), type g
#define LIST_8(type) LIST_7(type), type h
#define LIST_9(type) LIST_8(type), type i
#define LIST_10(type) LIST_9(type), type j

#define ENTRY(name, count)                                                                      \
  EXPORT uint32_t name(LIST_##count(uint64_t)) {                                                \
    __typeof__(enter) *way = strstr(#name, "_wait_") ? enter_wait : enter;                      \
    return way(#name, (uint64_t[count + 1]){LIST_##count()}, __builtin_return_address(0));      \
  }

#include "entries.inc"

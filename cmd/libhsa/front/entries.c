// The functions that are passed on to the core.
#include "handles.h"

#include <string.h>

// The functions that return an index rather than a status, and which argument is their timeout.
static _Bool is_wait(const char *name) { return strstr(name, "hsa_amd_signal_wait_") != NULL; }
enum { TIMEOUT_ARGUMENT = 4 };

// How many calls have been made that may have allocated, locked or loaded memory: all but hsa_amd_pointer_info.
static uint64_t changes;

// The last address that the core told this thread it does not know. HIP asks five times in each hipMemcpy about a
// pageable host buffer, and an entry into Go costs two system calls. It is written only while signals are blocked.
static __thread volatile struct {
  uint64_t changes, address;
  uint64_t page; // which the answer went to, and so can be written
  uint32_t size; // of the answer
} unknown;

static void remember_if_unknown(const uint64_t *args, uint64_t changes_before) {
  const uint32_t *info = (const uint32_t *)args[1]; // it begins with its size and the type of memory, 0 if unknown
  if (info[0] < 2 * sizeof *info || info[1] != 0) return;
  unknown.changes = changes_before, unknown.address = args[0];
  unknown.page = args[1] / KNOWN_PAGE, unknown.size = info[0];
}

// Gives that answer again, if it still holds: all zeros, but for the size.
static _Bool repeat_unknown(const uint64_t *args) {
  uint32_t size = unknown.size;
  if (!size || unknown.changes != __atomic_load_n(&changes, __ATOMIC_ACQUIRE) || unknown.address != args[0] ||
      args[1] / KNOWN_PAGE != unknown.page || (args[1] + size - 1) / KNOWN_PAGE != unknown.page ||
      args[2] || args[3] || args[4] || *(const uint32_t *)args[1] != size) {
    return 0;
  }
  memset((char *)args[1] + sizeof size, 0, size - sizeof size);
  return 1;
}

static uint32_t enter(const char *name, uint64_t *args, const void *caller) {
  const struct core *core = running_core();
  if (!core) {
    if (forked) return refuse_call(name, args, caller);
    if (is_wait(name)) return UINT32_MAX;
    if (strcmp(name, "hsa_status_string") != 0) return STATUS_NOT_INITIALIZED;
    if (!(core = start_core())) return STATUS_ERROR;
  }
  _Bool is_query = strcmp(name, "hsa_amd_pointer_info") == 0;
  if (is_query && !__atomic_load_n(&observed_by_core, __ATOMIC_RELAXED) && repeat_unknown(args)) return 0;
  uint64_t entered = enter_core(), changes_before = __atomic_load_n(&changes, __ATOMIC_ACQUIRE);
  uint32_t result = core->call(name, args);
  if (!is_query) __atomic_fetch_add(&changes, 1, __ATOMIC_RELEASE);
  if (is_query && result == 0) remember_if_unknown(args, changes_before);
  if (strcmp(name, "hsa_init") == 0) {
    __atomic_store_n(&observed_by_core, core->observed(), __ATOMIC_RELAXED);
    __atomic_store_n(&signal_shift, core->signal_shift(), __ATOMIC_RELAXED);
  }
  if (strcmp(name, "hsa_queue_destroy") == 0) forget_queue(args[0]);
  if (strcmp(name, "hsa_shut_down") == 0) forget_queues();
  leave_core(entered);
  return result;
}

uint32_t call_core(const char *name, uint64_t *args) { return enter(name, args, NULL); }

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

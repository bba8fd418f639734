// The calls between the front and the core. It lies here so that the go command notices when it changes.
#include <stdint.h>

// What the front does for the core.
struct front {
  // Calls a function of the program's, with the thread's own signal mask.
  uint64_t (*call)(uint64_t function, uint64_t a, uint64_t b, uint64_t c, uint64_t d);

  // Returns that mask, with signal 1 in bit 0.
  uint64_t (*signal_mask)(void);

  // Reports whether HIP, or a runtime like it, has started a thread for its own work.
  _Bool (*is_helper_thread)(long thread);

  // Gives the calling thread the signal mask with which the main thread ended.
  void (*adopt_main_mask)(void);

  // Calls exit(0) on such a thread.
  void (*exit)(void);

  // While stores are held, a thread of the program's that writes to read-only memory waits, and then tries again.
  void (*hold_stores)(_Bool held);

  // Returns how often HIP has slept.
  uint64_t (*hip_sleeps)(void);
};

// What the core does for the front. Every call needs enter_core before it, and leave_core after.
struct core {
  void (*start)(const struct front *front);
  uint32_t (*call)(const char *name, const uint64_t *args);
  void (*notify)(uint64_t signal);
  int64_t (*wait)(uint64_t signal, uint32_t condition, int64_t value, uint64_t timeout, _Bool *interrupted);
  _Bool (*observed)(void);
  uint64_t (*signal_shift)(void);
  uint64_t (*observe)(uint32_t event, uint64_t subject, uint64_t detail);
  _Bool (*knows)(uint32_t kind, uint64_t handle);
  _Bool (*handlers_busy)(void);
  _Bool (*is_last_thread)(void);
  void (*main_ended)(void);
};

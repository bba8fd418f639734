// A program built with -ffast-math flushes denormals to zero, and others change the rounding or unmask exceptions. Go
// assumes none of it, and a new thread inherits the mode of its maker. So Go is only ever entered in the default mode.
#include <stdint.h>

#if defined(__x86_64__)
enum { DEFAULT_FLOAT_MODE = 0x1f80, FLOAT_FLAGS = 0x3f };
static inline uint64_t get_float_mode(void) { return __builtin_ia32_stmxcsr(); }
static inline void set_float_mode(uint64_t mode) { __builtin_ia32_ldmxcsr(mode); }
#elif defined(__aarch64__)
enum { DEFAULT_FLOAT_MODE = 0, FLOAT_FLAGS = 0 };
static inline uint64_t get_float_mode(void) {
  uint64_t mode;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
static inline void set_float_mode(uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode)); }
#else
#error "the library needs x86-64 or arm64"
#endif

// Returns what to give to restore_float_mode.
static inline uint64_t reset_float_mode(void) {
  uint64_t mode = get_float_mode();
  if ((mode & ~(uint64_t)FLOAT_FLAGS) != DEFAULT_FLOAT_MODE) set_float_mode(DEFAULT_FLOAT_MODE);
  return mode;
}

static inline void restore_float_mode(uint64_t mode) {
  if (get_float_mode() != mode) set_float_mode(mode);
}

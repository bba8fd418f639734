// Lets one source run as GPU kernels and, as the reference, on the host (see host.c).
//
// A test is a function of one work-item's inputs that reports its results with PUT. It must have no undefined
// behaviour and no data race, so that both compilers owe it the same bits.
#pragma once

typedef signed char i8;
typedef unsigned char u8;
typedef short i16;
typedef unsigned short u16;
typedef int i32;
typedef unsigned u32;
typedef long i64;
typedef unsigned long u64;
typedef __int128 i128;
typedef unsigned __int128 u128;
typedef _Float16 f16;
typedef float f32;
typedef double f64;

#define VECTOR(type, n) type __attribute__((ext_vector_type(n)))
#define NOINLINE static __attribute__((noinline))
#define BITS(type, x) __builtin_bit_cast(type, x)

// compiled_test.go defines the sizes along each axis, and agrees with the rest and with struct input.
enum { GROUP = GROUP_X * GROUP_Y * GROUP_Z, GROUPS = GROUPS_X * GROUPS_Y * GROUPS_Z };
enum { ITEMS = 1680, RESULTS = 64, COMMON = 256 };

struct input {
  u64 a, b, c;
  f64 x, y, z;
  f32 f, g, h;
  f16 p, q, r, s;
  u32 key;
};

// common is zeroed memory that all work-items share. It is compared too.
#define PARAMETERS const struct input *all, struct input in, u64 *out, u64 *common, u32 local, u32 group

static inline u64 canonical16(f16 v) { return v != v ? 0x7e00 : BITS(u16, v); }
static inline u64 canonical32(f32 v) { return v != v ? 0x7fc00000 : BITS(u32, v); }
static inline u64 canonical64(f64 v) { return v != v ? 0x7ff8000000000000 : BITS(u64, v); }
static inline u64 integer(u64 v) { return v; }
#define PUT(v) (*out++ = _Generic((v), f16: canonical16, f32: canonical32, f64: canonical64, default: integer)(v))

#ifdef __AMDGPU__

#define SHARED __attribute__((address_space(3), loader_uninitialized))
#define WAVE __builtin_amdgcn_wavefrontsize()

static inline void barrier(void) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

#define FLATTEN(id, x, y) \
  (__builtin_amdgcn_##id##_x() + x * (__builtin_amdgcn_##id##_y() + y * __builtin_amdgcn_##id##_z()))

#define DEFINE(name, index)                                                                                      \
  static inline void name##_body(PARAMETERS);                                                                    \
  __attribute__((amdgpu_kernel, visibility("protected"))) void name(const struct input *all, u64 *out) {         \
    u32 local = FLATTEN(workitem_id, GROUP_X, GROUP_Y), group = FLATTEN(workgroup_id, GROUPS_X, GROUPS_Y);       \
    name##_body(all, all[index], out + COMMON + (group * GROUP + local) * RESULTS, out, local, group);           \
  }                                                                                                              \
  static inline void name##_body(PARAMETERS)

#else

#define SHARED
#define WAVE wave_size
extern u32 wave_size;
void barrier(void);
void enlist(const char *name, void (*body)(PARAMETERS), u32 (*index)(u32 local, u32 group));

#define DEFINE(name, index)                                                                                      \
  static void name##_body(PARAMETERS);                                                                           \
  static u32 name##_index(u32 local, u32 group) { return index; }                                                \
  __attribute__((constructor)) static void name##_enlist(void) { enlist(#name, name##_body, name##_index); }     \
  static void name##_body(PARAMETERS)

#endif

#define TEST(name) DEFINE(name, group * GROUP + local)

// The inputs of a uniform test are the same for a whole group, which makes the compiler use scalar instructions.
#define UNIFORM_TEST(name) DEFINE(name, group * 67)
#define BOTH(name)                                                                                               \
  static inline __attribute__((always_inline)) void name(PARAMETERS);                                            \
  TEST(name##_vector) { name(all, in, out, common, local, group); }                                              \
  UNIFORM_TEST(name##_scalar) { name(all, in, out, common, local, group); }                                      \
  static inline __attribute__((always_inline)) void name(PARAMETERS)

// Lets one source run as GPU kernels and, as the reference, on the host (see host.c).
//
// Each operation here is defined for all operands, so that both compilers owe a kernel the same bits.
#pragma once

#define TYPES(name, c)                                                                                           \
  typedef c name;                                                                                                \
  typedef c name##x2 __attribute__((ext_vector_type(2)));                                                        \
  typedef c name##x4 __attribute__((ext_vector_type(4)));
TYPES(i8, signed char) TYPES(i16, short) TYPES(i32, int) TYPES(i64, long long)
TYPES(u8, unsigned char) TYPES(u16, unsigned short) TYPES(u32, unsigned) TYPES(u64, unsigned long long)
TYPES(f16, _Float16) TYPES(f32, float) TYPES(f64, double)
typedef _Bool bool;
typedef __int128 i128;
typedef unsigned __int128 u128;
typedef u32 u32x16 __attribute__((ext_vector_type(16)));

// inputs.go agrees with these.
enum { TABLE = 8192, COMMON = 1024, AREA = 32 };
struct arguments {
  u32 a32;
  u8 a8;
  i16 a16;
  u64 a64;
  f32 af32;
  f16 af16;
  f64 af64;
};
struct inputs {
  u8 int8[TABLE];
  u16 int16[TABLE];
  u32 int32[TABLE];
  u64 int64[TABLE];
  f16 float16[TABLE];
  f32 float32[TABLE];
  f64 float64[TABLE];
  struct arguments arguments;
};
#define PARAMETERS const struct inputs *in, u8 *memory, u32 a32, u8 a8, i16 a16, u64 a64, f32 af32, f16 af16, f64 af64

#define E(name) __builtin_elementwise_##name
#define BITS(T, x) __builtin_bit_cast(T, x)
#define NOINLINE __attribute__((noinline))
#define ALIGNED __attribute__((aligned(16)))

// A kernel's memory starts as zeros, and all of it is compared. After COMMON bytes for atomics come columns, each with
// an element for every work-item. The offset of a column counts bytes for one work-item.
#define STRIDE(items) (((items) + 15) / 16 * 16)
#define COLUMN(T, offset) ((T *)(memory + COMMON + (offset) * STRIDE(ITEMS)))
#define INPUT(T, table, index) ((const T *)in->table)[index]
#define LOAD(T, p) ({ T r; __builtin_memcpy(&r, p, sizeof r); r; })
#define STORE(T, p, x) ({ T a = x; __builtin_memcpy(p, &a, sizeof a); })

// Beside zero, this leaves out every division by -1: clang 22 gets -2^23 / -1 wrong where it knows that both operands
// fit in 24 bits.
#define DIVISOR(T, x) ({ T a = x; a == 0 || a == (T)-1 ? (T)7 : a; })
#define TO_INTEGER(T, F, x, low, high) ({ F a = x; a > (F)low && a < (F)high ? (T)a : (T)1; })

// The sign and payload of a NaN are open, so none is ever seen, and no NaN signals.
#define CANONICAL(T, x) ({ T a = x; a != a ? (T)__builtin_nan("") : a; })
#define EXPONENT(T, frexp, x) ({ T a = x; int e; frexp(a, &e); __builtin_isfinite(a) ? e : 0; })
#define FRACTION(frexp, x) ({ int e; frexp(x, &e); })

// KERNEL starts a kernel whose groups and whole grid have these sizes. Groups at the far edges may be partial.
#define KERNEL(name, attributes, bytes, ...) ENTRY(name, attributes, bytes, __VA_ARGS__) { PLACE(__VA_ARGS__)
#define END }
#define EXTENT(group, size, grid) (grid % size == 0 || group < grid / size ? size : grid % size)
#define PLACE(X, Y, Z, NX, NY, NZ)                                                                               \
  enum { GROUP = X * Y * Z, ITEMS = NX * NY * NZ };                                                              \
  const u32 width = EXTENT(GROUP_ID(x), X, NX), height = EXTENT(GROUP_ID(y), Y, NY);                             \
  const u32 size = width * height * EXTENT(GROUP_ID(z), Z, NZ);                                                  \
  const u32 local = ALONG(X, LOCAL_ID(x)) + width * (ALONG(Y, LOCAL_ID(y)) + height * ALONG(Z, LOCAL_ID(z)));    \
  const u32 id = GLOBAL_ID(x, X, NX) + NX * (GLOBAL_ID(y, Y, NY) + NY * GLOBAL_ID(z, Z, NZ));
#define ALONG(size, index) (size > 1 ? index : 0)
#define GLOBAL_ID(axis, size, grid) ALONG(grid, GROUP_ID(axis) * size + LOCAL_ID(axis))

// Operations across lanes are for places that the whole group reaches. A wave of RDNA shuffles within 32 lanes.
#define WAVE_ITEMS E(min)((u32)WAVE, size - local / WAVE * WAVE)
#define NEARBY(lane) (LANE & 32 | (lane) % 32)
// Hardware reads 0 from a lane that does not exist, but the compiler may assume anything.
#define EXISTING(lane) ({ u32 l = lane; l < WAVE_ITEMS ? l : LANE; })

#ifdef __AMDGPU__

#define ENTRY(name, attributes, ...)                                                                             \
  __attribute__((amdgpu_kernel, visibility("protected"))) attributes void name(PARAMETERS)
#define VECTOR_REGISTERS(n) __attribute__((amdgpu_num_vgpr(n)))
#define SCALAR_REGISTERS(n) __attribute__((amdgpu_num_sgpr(n)))
#define SMALL_GROUPS __attribute__((amdgpu_flat_work_group_size(1, 256)))
#define SHARED static __attribute__((address_space(3), loader_uninitialized))
#define LOCAL_ID(axis) __builtin_amdgcn_workitem_id_##axis()
#define GROUP_ID(axis) __builtin_amdgcn_workgroup_id_##axis()
#define BARRIER()                                                                                                \
  (__builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup"), __builtin_amdgcn_s_barrier(),                          \
   __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup"))

#define FMA(T, Element, x, y, z) E(fma)(x, y, z)
#define MIN(T, Element, x, y) E(minimumnum)(x, y)
#define MAX(T, Element, x, y) E(maximumnum)(x, y)
#define LDEXP(T, x, n) (T) ldexp_##T(x, n)
#define ldexp_f16 __builtin_ldexpf16
#define ldexp_f32 __builtin_ldexpf
#define ldexp_f64 __builtin_ldexp

// HIDE keeps the compiler from knowing where a value came from.
#define HIDE(T, x) ({ T a = x; __asm__("" : "+v"(a)); a; })

// PIN makes a variable be in registers here. EVICT moves everything out of the first ones.
#define PIN(v) __asm__ volatile("" : "+v"(v))
#if __has_builtin(__builtin_amdgcn_mfma_f32_4x4x1f32)
#define PIN_ACCUMULATOR(v) __asm__ volatile("" : "+a"(v))
#else
#define PIN_ACCUMULATOR PIN
#endif
#define TEN(r) r "0", r "1", r "2", r "3", r "4", r "5", r "6", r "7", r "8", r "9"
#define EVICT() __asm__ volatile("" ::: TEN("v"), TEN("v1"), TEN("s1"), TEN("s2"))

#define WAVE __builtin_amdgcn_wavefrontsize()
#define LANE __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0))
#define BALLOT(vote) __builtin_amdgcn_ballot_w64(vote)
#define FIRST_LANE(x) (u32) __builtin_amdgcn_readfirstlane(x)
#define READ_LANE(x, lane) (u32) __builtin_amdgcn_readlane(x, (lane) % WAVE_ITEMS)
#define SHUFFLE(x, lane) (u32) __builtin_amdgcn_ds_bpermute(EXISTING(NEARBY(lane)) * 4, x)
#define SWIZZLE(x, and, or, xor) (u32) __builtin_amdgcn_ds_swizzle(x, and | or << 5 | xor << 10)
#define DPP(old, x, control, rows, banks, zero) (u32) __builtin_amdgcn_update_dpp(old, x, control, rows, banks, zero)

#else

struct kernel {
  const char *name;
  void (*body)(PARAMETERS);
  u32 bytes, group[3], grid[3];
};
extern struct place {
  struct { u32 x, y, z; } local, group;
  u32 lane, wave;
} place;
void enlist(struct kernel);
void BARRIER(void);
u64 BALLOT(bool vote);
u32 read_lane(u32 x, u32 lane);
u32 DPP(u32 old, u32 x, u32 control, u32 rows, u32 banks, bool zero);

#define ENTRY(name, attributes, bytes, X, Y, Z, NX, NY, NZ)                                                      \
  static void name(PARAMETERS);                                                                                  \
  __attribute__((constructor)) static void name##_enlist(void) {                                                 \
    enlist((struct kernel){#name, name, COMMON + bytes * STRIDE(NX * NY * NZ), {X, Y, Z}, {NX, NY, NZ}});        \
  }                                                                                                              \
  static void name(PARAMETERS)
#define SHARED static
#define LOCAL_ID(axis) place.local.axis
#define GROUP_ID(axis) place.group.axis

// EACH applies a function to each element of three scalars or vectors.
#define EACH(T, Element, f, ...)                                                                                 \
  ({                                                                                                             \
    T operands[3] = {__VA_ARGS__};                                                                               \
    Element *a = (Element *)operands, *b = (Element *)(operands + 1), *c = (Element *)(operands + 2);            \
    for (u32 i = 0; i < sizeof(T) / sizeof(Element); i++) a[i] = f(a[i], b[i], c[i]);                            \
    operands[0];                                                                                                 \
  })
f16 fma_f16(f16, f16, f16);
f64 least(f64, f64, f64), greatest(f64, f64, f64);
#define fma_f32 __builtin_fmaf
#define fma_f64 __builtin_fma
#define FMA(T, Element, ...) EACH(T, Element, fma_##Element, __VA_ARGS__)
#define MIN(T, Element, ...) EACH(T, Element, least, __VA_ARGS__)
#define MAX(T, Element, ...) EACH(T, Element, greatest, __VA_ARGS__)
#define LDEXP(T, x, n) (T) __builtin_ldexp(x, n)
#define HIDE(T, x) (x)

#define PIN(v)
#define PIN_ACCUMULATOR(v)
#define EVICT()

#define WAVE place.wave
#define LANE place.lane
#define FIRST_LANE(x) read_lane(x, 0)
#define READ_LANE(x, lane) read_lane(x, (lane) % WAVE_ITEMS)
#define SHUFFLE(x, lane) read_lane(x, EXISTING(NEARBY(lane)))
#define SWIZZLE(x, and, or, xor) read_lane(x, NEARBY((LANE & and | or) ^ xor))

#endif

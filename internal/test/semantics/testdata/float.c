#include "kernel.h"

#define E(name) __builtin_elementwise_##name

// The host would round a fused multiply-add of halves twice.
#ifdef __AMDGPU__
#define FMA_f16 E(fma)
#else
#define FMA_f16(a, b, c) (f16)((__float128)(a) * (b) + (c))
#endif
#define FMA_f32 E(fma)
#define FMA_f64 E(fma)

// Converting a number that does not fit is undefined.
#define CONVERT(type, v, low, high) ((v) > low && (v) < high ? (type)(v) : (type)1)

// The language leaves the minimum of zeros of both signs, and of a signalling NaN, open.
#define QUIET(T, v) ((v) != (v) ? (T)__builtin_nan("") : (v))

#define FLOATING(T, first, second, third)                                                                        \
  BOTH(arithmetic_##T) {                                                                                         \
    T a = in.first, b = in.second, c = in.third, qa = QUIET(T, a), qb = QUIET(T, b), qc = QUIET(T, c), zero = 0; \
    PUT(a + b), PUT(a - b), PUT(a * b), PUT(a / b), PUT((T)1 / a), PUT(c / (T)3), PUT(E(sqrt)(a));               \
    PUT(FMA_##T(a, b, c)), PUT(FMA_##T(-a, E(abs)(b), -c)), PUT(FMA_##T(a, (T)3.25, c));                         \
    PUT(FMA_##T(a, b, (T)1.75)), PUT(-E(abs)(a) * (T)0.5), PUT((a + b) * (T)4), PUT(a * (T)0.15915494309189532); \
    PUT(E(floor)(a)), PUT(E(ceil)(a)), PUT(E(trunc)(a)), PUT(E(roundeven)(a)), PUT(E(round)(a));                 \
    PUT(E(copysign)(a, qb)), PUT(E(min)(qa, qb) + zero), PUT(E(max)(qa, qb) + zero);                             \
    PUT(E(min)(E(min)(qa, qb), qc) + zero), PUT(E(max)(E(max)(qa, qb), qc) + zero);                              \
    PUT(E(min)(E(max)(qa * qb, zero), (T)1) + zero), PUT(E(min)(E(max)(qa + qc, (T)-2), (T)7));                  \
    PUT(E(minimum)(a, b)), PUT(E(maximum)(a, b)), PUT(a < b ? -a : E(abs)(c));                                   \
    PUT((a < b) | (a <= b) << 1 | (a == b) << 2 | (a != b) << 3 | !(a > b) << 4 | !(a >= c) << 5);               \
    PUT(__builtin_islessgreater(a, b) | __builtin_isunordered(a, c) << 1);                                       \
    PUT(__builtin_fpclassify(0, 1, 2, 3, 4, a)), PUT(__builtin_isfpclass(a, 0x2a5)), PUT(!!__builtin_isinf(b));  \
  }                                                                                                              \
  BOTH(conversion_##T) {                                                                                         \
    T a = in.first;                                                                                              \
    PUT((f16)a), PUT((f32)a), PUT((f64)a), PUT((T)(i8)in.a), PUT((T)(u8)in.a), PUT((T)(u8)(in.a >> 16));         \
    PUT((T)(i16)in.a), PUT((T)(u16)in.a), PUT((T)(i32)in.a), PUT((T)(u32)in.a), PUT((T)(i64)in.a), PUT((T)in.a); \
    PUT(CONVERT(i8, a, -129.0, 128.0)), PUT(CONVERT(u8, a, -1.0, 256.0)), PUT(CONVERT(u16, a, -1.0, 0x1p16));    \
    PUT(CONVERT(i16, a, -0x1p15, 0x1p15)), PUT(CONVERT(i32, a, -0x1p31, 0x1p31));                                \
    PUT(CONVERT(u32, a, -1.0, 0x1p32)), PUT(CONVERT(i64, a, -0x1p63, 0x1p63));                                   \
    PUT(CONVERT(u64, a, -1.0, 0x1p64)), PUT(CONVERT(i32, E(floor)(a), -0x1p31, 0x1p31));                         \
  }

FLOATING(f16, p, q, r)
FLOATING(f32, f, g, h)
FLOATING(f64, x, y, z)

TEST(exponents) {
  int narrow, wide, n = (i32)in.a >> in.key % 32;
  PUT(__builtin_frexpf(in.f, &narrow)), PUT(__builtin_frexp(in.x, &wide));
  PUT(__builtin_isfinite(in.f) ? narrow : 0), PUT(__builtin_isfinite(in.x) ? wide : 0);
  PUT(__builtin_ldexpf(in.f, n)), PUT(__builtin_ldexp(in.x, n));
  PUT(__builtin_ldexpf(in.g, n % 300)), PUT(__builtin_ldexp(in.y, n % 2200));
  PUT(__builtin_fmodf(in.f, in.g)), PUT(__builtin_fmod(in.x, in.y));
}

TEST(mixed_precision) {
  PUT(E(fma)((f32)in.p, (f32)in.q, in.f)), PUT(E(fma)(-(f32)in.s, in.g, E(abs)((f32)in.r)));
  PUT(E(fma)((f32)in.p, 2.0f, (f32)in.q)), PUT(E(fma)((f32)in.p, in.f, 1.0f)), PUT((f32)in.q * in.f);
}

BOTH(packed_halves) {
  typedef VECTOR(f16, 2) V;
  V a = {in.p, in.q}, b = {in.r, in.s}, one_two = {1, 2};
  V results[] = {
      a + b, a - b, a * b, -a * b.yx, a.xx + b.yy, a * (f16)2, a + one_two, a * (f16)3.5, a / b, E(abs)(a) + b,
      (V){-a.x, a.y} + b, E(floor)(a), __builtin_convertvector((VECTOR(f32, 2)){in.f, in.g}, V),
#ifdef __AMDGPU__
      E(fma)(a, b, a.yx),
#else
      {FMA_f16(a.x, b.x, a.y), FMA_f16(a.y, b.y, a.x)},
#endif
  };
  for (u32 i = 0; i < sizeof results / sizeof *results; i++) PUT(results[i].x), PUT(results[i].y);
}

// Division takes a different path for each relation between the exponents, so they are spread evenly.
TEST(division) {
  u64 state = in.key;
  for (int i = 0; i < 12; i++) {
    u64 a = state = state * 6364136223846793005 + 1442695040888963407;
    u64 b = state = state * 6364136223846793005 + 1442695040888963407;
    a >>= i == 0 ? 9 : 0, b >>= i == 1 ? 9 : 0, b |= i == 2 ? 0x7e00000000000000 : 0;
    f32 f = BITS(f32, (u32)(a >> 32)), g = BITS(f32, (u32)(b >> 32));
    PUT(f / g), PUT(BITS(f64, a) / BITS(f64, b)), PUT(BITS(f16, (u16)(a >> 48)) / BITS(f16, (u16)(b >> 48)));
    PUT(E(sqrt)(E(abs)(f))), PUT(E(sqrt)(E(abs)(BITS(f64, a))));
  }
}

// The math that needs no library, and casts between floats and their bits.
#pragma once

#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")

// As in <cmath>, floorf takes a float, and floor works in float if all its arguments are floats and else in double.
#define __DOORBELL_UNARY(name)                                                                                         \
  __DOORBELL_INLINE float name##f(float x) { return __builtin_##name##f(x); }                                          \
  __DOORBELL_INLINE float name(float x) { return name##f(x); }                                                         \
  template <class X> __DOORBELL_INLINE double name(X x) { return __builtin_##name(x); }

#define __DOORBELL_BINARY(name)                                                                                        \
  __DOORBELL_INLINE float name##f(float x, float y) { return __builtin_##name##f(x, y); }                              \
  __DOORBELL_INLINE float name(float x, float y) { return name##f(x, y); }                                             \
  template <class X, class Y> __DOORBELL_INLINE double name(X x, Y y) { return __builtin_##name(x, y); }

__DOORBELL_UNARY(sqrt)
__DOORBELL_UNARY(fabs)
__DOORBELL_UNARY(floor)
__DOORBELL_UNARY(ceil)
__DOORBELL_UNARY(trunc)
__DOORBELL_UNARY(rint)
__DOORBELL_UNARY(nearbyint)
__DOORBELL_UNARY(round)
__DOORBELL_BINARY(fmin)
__DOORBELL_BINARY(fmax)
__DOORBELL_BINARY(copysign)

#undef __DOORBELL_UNARY
#undef __DOORBELL_BINARY

__DOORBELL_INLINE float fmaf(float x, float y, float z) { return __builtin_fmaf(x, y, z); }
__DOORBELL_INLINE float fma(float x, float y, float z) { return fmaf(x, y, z); }
template <class X, class Y, class Z> __DOORBELL_INLINE double fma(X x, Y y, Z z) { return __builtin_fma(x, y, z); }

__DOORBELL_INLINE float rsqrtf(float x) { return __doorbell::rsqrt(x); }
__DOORBELL_INLINE float rsqrt(float x) { return rsqrtf(x); }
template <class X> __DOORBELL_INLINE double rsqrt(X x) { return 1 / __builtin_sqrt(x); }

__DOORBELL_INLINE float abs(float x) { return fabs(x); }
__DOORBELL_INLINE double abs(double x) { return fabs(x); }

// min and max convert their arguments as + does, and skip a NaN as fmin does. They take only built-in numbers, which
// leaves the names free for overloads on a program's own types.
#define __DOORBELL_EXTREME(name, before)                                                                               \
  template <class X, class Y, class T = decltype(X() + Y()), class = char[__is_arithmetic(T)]>                         \
  __DOORBELL_INLINE T name(X x, Y y) {                                                                                 \
    if constexpr (__is_floating_point(T)) return f##name((T)x, (T)y);                                                  \
    else return (T)x before (T)y ? (T)x : (T)y;                                                                        \
  }

__DOORBELL_EXTREME(min, <)
__DOORBELL_EXTREME(max, >)

#undef __DOORBELL_EXTREME

template <class T> __DOORBELL_INLINE bool isnan(T x) { return __builtin_isnan(x); }
template <class T> __DOORBELL_INLINE bool isinf(T x) { return __builtin_isinf(x); }
template <class T> __DOORBELL_INLINE bool isfinite(T x) { return __builtin_isfinite(x); }
template <class T> __DOORBELL_INLINE bool signbit(T x) { return __builtin_signbit(x); }

// The hardware's approximations.
__DOORBELL_INLINE float __log2f(float x) { return __doorbell::fast_log2(x); }
__DOORBELL_INLINE float __logf(float x) { return __log2f(x) * 0.693147181f; }
__DOORBELL_INLINE float __expf(float x) { return __doorbell::fast_exp2(x * 1.44269504f); }

__DOORBELL_INLINE float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }

__DOORBELL_INLINE int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
__DOORBELL_INLINE unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
__DOORBELL_INLINE float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
__DOORBELL_INLINE float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
__DOORBELL_INLINE long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
__DOORBELL_INLINE double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }

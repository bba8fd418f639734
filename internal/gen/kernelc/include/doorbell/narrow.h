// A 16-bit float and its two-lane vector. cuda_fp16.h and cuda_bf16.h each include this file, having defined:
//
//   __DOORBELL_T, __DOORBELL_T2    the two types
//   __DOORBELL_N(before, after)    the name of a function, with "half" or "bfloat16" in the middle
//   __DOORBELL_N2(before, after)   the same, with "half2" or "bfloat162"
//   __DOORBELL_FORMAT              a struct of math/formats.h

#pragma STDC FP_CONTRACT OFF

#define __T __DOORBELL_T
#define __T2 __DOORBELL_T2
#define __F __DOORBELL_FORMAT
#define __N __DOORBELL_N
#define __N2 __DOORBELL_N2
#define __DOORBELL_MEMBER __host__ __device__ __forceinline__

struct __T {
  unsigned short __x;

  __T() = default;
  __DOORBELL_MEMBER constexpr __T(float __f) : __x(__F::narrow(__f)) {}
  __DOORBELL_MEMBER constexpr __T(__doorbell::number auto __n) : __T(__doorbell::odd_float(__n)) {}
  __DOORBELL_MEMBER constexpr operator float() const { return __F::widen(__x); }
};

struct alignas(4) __T2 {
  __T x, y;

  __T2() = default;
  __DOORBELL_MEMBER constexpr __T2(__T __low, __T __high) : x(__low), y(__high) {}
};

__DOORBELL_MATH __T __N(__float2, )(float x) { return x; }
__DOORBELL_MATH __T __N(__double2, )(double x) { return x; }
__DOORBELL_MATH float __N(__, 2float)(__T x) { return x; }
__DOORBELL_MATH unsigned short __N(__, _as_ushort)(__T x) { return x.__x; }
__DOORBELL_MATH short __N(__, _as_short)(__T x) { return x.__x; }
__DOORBELL_MATH __T __N(__ushort_as_, )(unsigned short x) { return __builtin_bit_cast(__T, x); }
__DOORBELL_MATH __T __N(__short_as_, )(short x) { return __builtin_bit_cast(__T, x); }

__DOORBELL_MATH __T __N(__float2, _rn)(float x) { return x; }
__DOORBELL_MATH __T __N(__float2, _rz)(float x) {
  __T y = x;
  y.__x -= fabsf(y) > fabsf(x);
  return y;
}
__DOORBELL_MATH __T __N(__float2, _ru)(float x) {
  __T y = __N(__float2, _rz)(x);
  y.__x += float(y) < x;
  return y;
}
__DOORBELL_MATH __T __N(__float2, _rd)(float x) { return -float(__N(__float2, _ru)(-x)); }

#define __DOORBELL_FROM(name, Int, mode)                                                                               \
  __DOORBELL_MATH __T __N(__##name##2, mode)(Int x) { return __N(__float2, mode)(__doorbell::odd_float(x)); }
#define __DOORBELL_TO(...) __DOORBELL_TO_INTEGER(__VA_ARGS__)
#define __DOORBELL_INTEGER(name, Int)                                                                                  \
  __DOORBELL_FROM(name, Int, _rn) __DOORBELL_FROM(name, Int, _rz)                                                      \
  __DOORBELL_FROM(name, Int, _ru) __DOORBELL_FROM(name, Int, _rd)                                                      \
  __DOORBELL_TO(__N(__, 2##name), Int, __T, float)

__DOORBELL_INTEGER(short, short) __DOORBELL_INTEGER(ushort, unsigned short)
__DOORBELL_INTEGER(int, int) __DOORBELL_INTEGER(uint, unsigned)
__DOORBELL_INTEGER(ll, long long) __DOORBELL_INTEGER(ull, unsigned long long)

__DOORBELL_MATH __T2 __N2(make_, )(__T x, __T y) { return {x, y}; }
__DOORBELL_MATH __T2 __N2(__halves2, )(__T x, __T y) { return {x, y}; }
__DOORBELL_MATH __T2 __N2(__floats2, _rn)(float x, float y) { return {x, y}; }
__DOORBELL_MATH __T2 __N2(__float2, _rn)(float x) { return {x, x}; }
__DOORBELL_MATH __T2 __N2(__float22, _rn)(float2 v) { return {v.x, v.y}; }
__DOORBELL_MATH float2 __N2(__, 2float2)(__T2 v) { return {v.x, v.y}; }
__DOORBELL_MATH float __low2float(__T2 v) { return v.x; }
__DOORBELL_MATH float __high2float(__T2 v) { return v.y; }
__DOORBELL_MATH __T __N(__low2, )(__T2 v) { return v.x; }
__DOORBELL_MATH __T __N(__high2, )(__T2 v) { return v.y; }
__DOORBELL_MATH __T2 __N2(__low2, )(__T2 v) { return {v.x, v.x}; }
__DOORBELL_MATH __T2 __N2(__high2, )(__T2 v) { return {v.y, v.y}; }
__DOORBELL_MATH __T2 __N2(__lows2, )(__T2 a, __T2 b) { return {a.x, b.x}; }
__DOORBELL_MATH __T2 __N2(__highs2, )(__T2 a, __T2 b) { return {a.y, b.y}; }
__DOORBELL_MATH __T2 __lowhigh2highlow(__T2 v) { return {v.y, v.x}; }

#define __DOORBELL_UNARY(name, name2, result)                                                                          \
  __DOORBELL_MATH __T name(__T a) { return result; }                                                                   \
  __DOORBELL_MATH __T2 name2(__T2 a) { return {name(a.x), name(a.y)}; }

#define __DOORBELL_BINARY(name, name2, result)                                                                         \
  __DOORBELL_MATH __T name(__T a, __T b) { return result; }                                                            \
  __DOORBELL_MATH __T2 name2(__T2 a, __T2 b) { return {name(a.x, b.x), name(a.y, b.y)}; }

#define __DOORBELL_TERNARY(name, name2, result)                                                                        \
  __DOORBELL_MATH __T name(__T a, __T b, __T c) { return result; }                                                     \
  __DOORBELL_MATH __T2 name2(__T2 a, __T2 b, __T2 c) { return {name(a.x, b.x, c.x), name(a.y, b.y, c.y)}; }

#define __DOORBELL_OPERATOR(op, name, name2)                                                                           \
  __DOORBELL_BINARY(name, name2, __N(__ushort_as_, )(__F::bits(__F::value(a.__x) op __F::value(b.__x))))               \
  __DOORBELL_BINARY(operator op, operator op, name(a, b))                                                              \
  __DOORBELL_MATH __T &operator op##=(__T &a, __T b) { return a = a op b; }                                            \
  __DOORBELL_MATH __T2 &operator op##=(__T2 &a, __T2 b) { return a = a op b; }

#define __DOORBELL_ARITHMETIC(op, name)                                                                                \
  __DOORBELL_OPERATOR(op, name, name##2)                                                                               \
  __DOORBELL_BINARY(name##_rn, name##2_rn, a op b)                                                                     \
  __DOORBELL_BINARY(name##_sat, name##2_sat, __saturatef(a op b))

__DOORBELL_ARITHMETIC(+, __hadd) __DOORBELL_ARITHMETIC(-, __hsub) __DOORBELL_ARITHMETIC(*, __hmul)
__DOORBELL_OPERATOR(/, __hdiv, __h2div)

__DOORBELL_UNARY(__hneg, __hneg2, __N(__ushort_as_, )(a.__x ^ 0x8000))
__DOORBELL_UNARY(__habs, __habs2, __N(__ushort_as_, )(a.__x & 0x7fff))
__DOORBELL_UNARY(operator-, operator-, __hneg(a))
__DOORBELL_UNARY(operator+, operator+, a)
__DOORBELL_MATH __T &operator++(__T &a) { return a += 1; }
__DOORBELL_MATH __T &operator--(__T &a) { return a -= 1; }
__DOORBELL_MATH __T operator++(__T &a, int) { __T b = a; return ++a, b; }
__DOORBELL_MATH __T operator--(__T &a, int) { __T b = a; return --a, b; }

__DOORBELL_BINARY(__hmin, __hmin2, fminf(a, b))
__DOORBELL_BINARY(__hmax, __hmax2, fmaxf(a, b))
__DOORBELL_BINARY(__hmin_nan, __hmin2_nan, __builtin_isunordered(float(a), float(b)) ? NAN : fminf(a, b))
__DOORBELL_BINARY(__hmax_nan, __hmax2_nan, __builtin_isunordered(float(a), float(b)) ? NAN : fmaxf(a, b))
__DOORBELL_TERNARY(__hfma, __hfma2, __N(__ushort_as_, )(__F::fma(a.__x, b.__x, c.__x)))
__DOORBELL_TERNARY(__hfma_sat, __hfma2_sat, __saturatef(__hfma(a, b, c)))
__DOORBELL_TERNARY(__hfma_relu, __hfma2_relu, __hmax_nan(__hfma(a, b, c), 0))

// __heq2 gives 1 or 0 in each lane, and __hbeq2 says whether both hold. __hequ and its kin are also true for a NaN.
#define __DOORBELL_PREDICATE(name, result)                                                                             \
  __DOORBELL_MATH bool __h##name(__T a, __T b) { return result; }                                                      \
  __DOORBELL_MATH __T2 __h##name##2(__T2 a, __T2 b) { return {__h##name(a.x, b.x), __h##name(a.y, b.y)}; }             \
  __DOORBELL_MATH bool __hb##name##2(__T2 a, __T2 b) { return __h##name(a.x, b.x) && __h##name(a.y, b.y); }

#define __DOORBELL_COMPARE(op, name)                                                                                   \
  __DOORBELL_MATH bool operator op(__T a, __T b) { return float(a) op float(b); }                                      \
  __DOORBELL_MATH bool operator op(__T2 a, __T2 b) { return a.x op b.x && a.y op b.y; }                                \
  __DOORBELL_PREDICATE(name, a op b && !__builtin_isunordered(float(a), float(b)))                                     \
  __DOORBELL_PREDICATE(name##u, a op b || __builtin_isunordered(float(a), float(b)))

__DOORBELL_COMPARE(==, eq) __DOORBELL_COMPARE(!=, ne) __DOORBELL_COMPARE(<, lt)
__DOORBELL_COMPARE(<=, le) __DOORBELL_COMPARE(>, gt) __DOORBELL_COMPARE(>=, ge)

__DOORBELL_MATH bool __hisnan(__T a) { return isnan(float(a)); }
__DOORBELL_MATH __T2 __hisnan2(__T2 a) { return {__hisnan(a.x), __hisnan(a.y)}; }
__DOORBELL_MATH int __hisinf(__T a) { return (float(a) == INFINITY) - (float(a) == -INFINITY); }

#define __DOORBELL_FUNCTION(name) __DOORBELL_UNARY(h##name, h2##name, name##f(a))

__DOORBELL_FUNCTION(sqrt) __DOORBELL_FUNCTION(rsqrt) __DOORBELL_FUNCTION(exp) __DOORBELL_FUNCTION(exp2)
__DOORBELL_FUNCTION(exp10) __DOORBELL_FUNCTION(log) __DOORBELL_FUNCTION(log2) __DOORBELL_FUNCTION(log10)
__DOORBELL_FUNCTION(sin) __DOORBELL_FUNCTION(cos) __DOORBELL_FUNCTION(tanh) __DOORBELL_FUNCTION(floor)
__DOORBELL_FUNCTION(ceil) __DOORBELL_FUNCTION(trunc) __DOORBELL_FUNCTION(rint)
__DOORBELL_UNARY(hrcp, h2rcp, 1 / float(a))

#define __DOORBELL_ATOMIC(Type, Word)                                                                                  \
  __DOORBELL_INLINE Type atomicAdd(Type *p, Type a) {                                                                  \
    Word __old = __scoped_atomic_load_n((Word *)p, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE), __assumed;                \
    do {                                                                                                               \
      __assumed = __old;                                                                                               \
      __old = atomicCAS((Word *)p, __old, __builtin_bit_cast(Word, __builtin_bit_cast(Type, __old) + a));              \
    } while (__old != __assumed);                                                                                      \
    return __builtin_bit_cast(Type, __old);                                                                            \
  }

__DOORBELL_ATOMIC(__T, unsigned short) __DOORBELL_ATOMIC(__T2, unsigned)

#undef __DOORBELL_ATOMIC
#undef __DOORBELL_FUNCTION
#undef __DOORBELL_COMPARE
#undef __DOORBELL_PREDICATE
#undef __DOORBELL_ARITHMETIC
#undef __DOORBELL_OPERATOR
#undef __DOORBELL_TERNARY
#undef __DOORBELL_BINARY
#undef __DOORBELL_UNARY
#undef __DOORBELL_INTEGER
#undef __DOORBELL_TO
#undef __DOORBELL_FROM
#undef __DOORBELL_MEMBER
#undef __N2
#undef __N
#undef __F
#undef __T2
#undef __T
#undef __DOORBELL_FORMAT
#undef __DOORBELL_N2
#undef __DOORBELL_N
#undef __DOORBELL_T2
#undef __DOORBELL_T

#pragma STDC FP_CONTRACT DEFAULT

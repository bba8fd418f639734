// CUDA's intrinsics: the hardware's approximations, arithmetic with a chosen rounding, and conversions.
#pragma once

__DOORBELL_INLINE float __log2f(float x) { return __doorbell::fast_log2(x); }
__DOORBELL_INLINE float __logf(float x) { return __log2f(x) * float(M_LN2); }
__DOORBELL_INLINE float __log10f(float x) { return __log2f(x) * float(M_LN2 / M_LN10); }
__DOORBELL_INLINE float __expf(float x) { return __doorbell::fast_exp2(x * float(M_LOG2E)); }
__DOORBELL_INLINE float __exp10f(float x) { return __doorbell::fast_exp2(x * float(M_LN10 / M_LN2)); }
__DOORBELL_INLINE float __powf(float x, float y) { return __doorbell::fast_exp2(y * __log2f(x)); }
__DOORBELL_INLINE float __fdividef(float x, float y) { return __doorbell::fast_divide(x, y); }
__DOORBELL_INLINE float __sinf(float x) { return __doorbell::fast_sin(x); }
__DOORBELL_INLINE float __cosf(float x) { return __doorbell::fast_cos(x); }
__DOORBELL_INLINE float __tanf(float x) { return __fdividef(__sinf(x), __cosf(x)); }
__DOORBELL_INLINE void __sincosf(float x, float *sine, float *cosine) { *sine = __sinf(x), *cosine = __cosf(x); }
__DOORBELL_INLINE float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }

__DOORBELL_INLINE int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
__DOORBELL_INLINE unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
__DOORBELL_INLINE float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
__DOORBELL_INLINE float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
__DOORBELL_INLINE long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
__DOORBELL_INLINE double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
__DOORBELL_INLINE int __double2hiint(double x) { return __double_as_longlong(x) >> 32; }
__DOORBELL_INLINE int __double2loint(double x) { return __double_as_longlong(x); }
__DOORBELL_INLINE double __hiloint2double(int hi, int lo) {
  return __longlong_as_double((long long)hi << 32 | (unsigned)lo);
}

// These are never fused with a neighbour.
__DOORBELL_INLINE float __fadd_rn(float x, float y) { return x + y; }
__DOORBELL_INLINE float __fsub_rn(float x, float y) { return x - y; }
__DOORBELL_INLINE float __fmul_rn(float x, float y) { return x * y; }
__DOORBELL_INLINE float __fdiv_rn(float x, float y) { return x / y; }
__DOORBELL_INLINE float __frcp_rn(float x) { return 1 / x; }
__DOORBELL_INLINE float __fsqrt_rn(float x) { return sqrt(x); }
__DOORBELL_INLINE float __frsqrt_rn(float x) { return rsqrt(double(x)); }
__DOORBELL_INLINE float __fmaf_rn(float x, float y, float z) { return fma(x, y, z); }
__DOORBELL_INLINE float __double2float_rn(double x) { return x; }
__DOORBELL_INLINE double __dadd_rn(double x, double y) { return x + y; }
__DOORBELL_INLINE double __dsub_rn(double x, double y) { return x - y; }
__DOORBELL_INLINE double __dmul_rn(double x, double y) { return x * y; }
__DOORBELL_INLINE double __ddiv_rn(double x, double y) { return x / y; }
__DOORBELL_INLINE double __drcp_rn(double x) { return 1 / x; }
__DOORBELL_INLINE double __dsqrt_rn(double x) { return sqrt(x); }
__DOORBELL_INLINE double __fma_rn(double x, double y, double z) { return fma(x, y, z); }
__DOORBELL_INLINE float __int2float_rn(int x) { return x; }
__DOORBELL_INLINE float __uint2float_rn(unsigned x) { return x; }
__DOORBELL_INLINE float __ll2float_rn(long long x) { return x; }
__DOORBELL_INLINE float __ull2float_rn(unsigned long long x) { return x; }
__DOORBELL_INLINE double __int2double_rn(int x) { return x; }
__DOORBELL_INLINE double __uint2double_rn(unsigned x) { return x; }
__DOORBELL_INLINE double __ll2double_rn(long long x) { return x; }
__DOORBELL_INLINE double __ull2double_rn(unsigned long long x) { return x; }

namespace __doorbell {

// to_odd rounds an inexact sum to the neighbour whose last bit is set. Rounding that to a narrower type, in any
// direction, gives what rounding the exact sum would.
__DOORBELL_GENERIC T to_odd(T rounded, double error) {
  if (error == 0 || !__builtin_isfinite(rounded)) return rounded;
  return from_bits<T>((to_bits(rounded) - ((error < 0) != __builtin_signbit(rounded))) | 1);
}

__DOORBELL_INLINE double odd_sum(double x, double y) {
  pair<double> sum = exact_sum(x, y);
  return to_odd(sum.hi, sum.lo);
}

// Rounding down differs from the other directions in that x - x is a negative zero.
__DOORBELL_INLINE double odd_sum_rd(double x, double y) { return -odd_sum(-x, -y); }

} // namespace __doorbell

__DOORBELL_INLINE float __double2float_ru(double x) { return float(x) < x ? nextafterf(x, INFINITY) : float(x); }
__DOORBELL_INLINE float __double2float_rd(double x) { return -__double2float_ru(-x); }
__DOORBELL_INLINE float __double2float_rz(double x) { return copysignf(__double2float_rd(fabs(x)), x); }

// In double, a product of floats is exact, and a quotient or root is a float only if it is exact.
#define __DOORBELL_DIRECTED(mode, sum)                                                                                 \
  __DOORBELL_INLINE float __fmaf_##mode(float x, float y, float z) {                                                   \
    return __double2float_##mode(__doorbell::sum(double(x) * y, z));                                                   \
  }                                                                                                                    \
  __DOORBELL_INLINE float __fadd_##mode(float x, float y) { return __fmaf_##mode(x, 1, y); }                           \
  __DOORBELL_INLINE float __fsub_##mode(float x, float y) { return __fadd_##mode(x, -y); }                             \
  __DOORBELL_INLINE float __fmul_##mode(float x, float y) { return __double2float_##mode(double(x) * y); }             \
  __DOORBELL_INLINE float __fdiv_##mode(float x, float y) { return __double2float_##mode(double(x) / y); }             \
  __DOORBELL_INLINE float __frcp_##mode(float x) { return __fdiv_##mode(1, x); }                                       \
  __DOORBELL_INLINE float __fsqrt_##mode(float x) { return __double2float_##mode(sqrt(double(x))); }                   \
  __DOORBELL_INLINE float __int2float_##mode(int x) { return __double2float_##mode(x); }                               \
  __DOORBELL_INLINE float __uint2float_##mode(unsigned x) { return __double2float_##mode(x); }

__DOORBELL_DIRECTED(rz, odd_sum) __DOORBELL_DIRECTED(ru, odd_sum) __DOORBELL_DIRECTED(rd, odd_sum_rd)

#undef __DOORBELL_DIRECTED

// __DOORBELL_TO_INTEGER defines a conversion in each of the four directions, through a float or a double.
#define __DOORBELL_TO_INTEGER(name, I, From, Wide)                                                                     \
  __DOORBELL_INLINE I name##_rn(From x) { return __doorbell::saturate<I>(rint(Wide(x))); }                             \
  __DOORBELL_INLINE I name##_rz(From x) { return __doorbell::saturate<I>(Wide(x)); }                                   \
  __DOORBELL_INLINE I name##_ru(From x) { return __doorbell::saturate<I>(ceil(Wide(x))); }                             \
  __DOORBELL_INLINE I name##_rd(From x) { return __doorbell::saturate<I>(floor(Wide(x))); }

__DOORBELL_TO_INTEGER(__float2int, int, float, float)
__DOORBELL_TO_INTEGER(__float2uint, unsigned, float, float)
__DOORBELL_TO_INTEGER(__float2ll, long long, float, float)
__DOORBELL_TO_INTEGER(__float2ull, unsigned long long, float, float)
__DOORBELL_TO_INTEGER(__double2int, int, double, double)
__DOORBELL_TO_INTEGER(__double2uint, unsigned, double, double)
__DOORBELL_TO_INTEGER(__double2ll, long long, double, double)
__DOORBELL_TO_INTEGER(__double2ull, unsigned long long, double, double)

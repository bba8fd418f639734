// The public names of the math library.
#pragma once

#define __DOORBELL_EXPORT(name)                                                                                        \
  namespace std { using ::name, ::name##f; }

// As in <cmath>, sinf takes a float, and sin works in float if all its arguments are floats and otherwise in double.
// The templates take only built-in numbers, which leaves the names free for overloads on a program's own types.
#define __DOORBELL_OVERLOADS(name, Float, Double, parameters, result)                                                  \
  __DOORBELL_MATH Float name##f(parameters(float)) { return result; }                                                  \
  __DOORBELL_MATH Float name(parameters(float)) { return result; }                                                     \
  __DOORBELL_MATH Double name(parameters(double)) { return result; }

#define __DOORBELL_X(T) T x
#define __DOORBELL_XY(T) T x, T y
#define __DOORBELL_XYZ(T) T x, T y, T z

#define __DOORBELL_UNARY_TO(name, Float, Double, result)                                                               \
  __DOORBELL_OVERLOADS(name, Float, Double, __DOORBELL_X, result)                                                      \
  __DOORBELL_MATH Double name(__doorbell::number auto x) { return name(double(x)); }                                   \
  __DOORBELL_EXPORT(name)

#define __DOORBELL_UNARY(name) __DOORBELL_UNARY_TO(name, float, double, __doorbell::name(x))

#define __DOORBELL_BINARY(name)                                                                                        \
  __DOORBELL_OVERLOADS(name, float, double, __DOORBELL_XY, __doorbell::name(x, y))                                     \
  __DOORBELL_MATH double name(__doorbell::number auto x, __doorbell::number auto y) {                                  \
    return name(double(x), double(y));                                                                                 \
  }                                                                                                                    \
  __DOORBELL_EXPORT(name)

#define __DOORBELL_TERNARY(name)                                                                                       \
  __DOORBELL_OVERLOADS(name, float, double, __DOORBELL_XYZ, __doorbell::name(x, y, z))                                 \
  __DOORBELL_MATH double name(__doorbell::number auto x, __doorbell::number auto y, __doorbell::number auto z) {       \
    return name(double(x), double(y), double(z));                                                                      \
  }                                                                                                                    \
  __DOORBELL_EXPORT(name)

namespace __doorbell {
template <class T> concept number = __is_arithmetic(T) || __is_enum(T);
}

// As in CUDA, a float to the power of an int is a float. A large n is not exact as a float.
template <class Int> requires(__is_same(Int, int)) __DOORBELL_MATH float pow(float x, Int n) {
  return -0x1000000 <= n && n <= 0x1000000 ? __doorbell::pow<float>(x, n) : float(__doorbell::pow<double>(x, n));
}

__DOORBELL_UNARY(sqrt) __DOORBELL_UNARY(rsqrt) __DOORBELL_UNARY(cbrt) __DOORBELL_UNARY(rcbrt)
__DOORBELL_UNARY(fabs) __DOORBELL_UNARY(floor) __DOORBELL_UNARY(ceil) __DOORBELL_UNARY(trunc)
__DOORBELL_UNARY(rint) __DOORBELL_UNARY(nearbyint) __DOORBELL_UNARY(round) __DOORBELL_UNARY(logb)
__DOORBELL_UNARY(exp) __DOORBELL_UNARY(exp2) __DOORBELL_UNARY(exp10) __DOORBELL_UNARY(expm1)
__DOORBELL_UNARY(log) __DOORBELL_UNARY(log2) __DOORBELL_UNARY(log10) __DOORBELL_UNARY(log1p)
__DOORBELL_UNARY(sin) __DOORBELL_UNARY(cos) __DOORBELL_UNARY(tan) __DOORBELL_UNARY(sinpi)
__DOORBELL_UNARY(cospi) __DOORBELL_UNARY(asin) __DOORBELL_UNARY(acos) __DOORBELL_UNARY(atan)
__DOORBELL_UNARY(sinh) __DOORBELL_UNARY(cosh) __DOORBELL_UNARY(tanh) __DOORBELL_UNARY(asinh)
__DOORBELL_UNARY(acosh) __DOORBELL_UNARY(atanh) __DOORBELL_UNARY(erf) __DOORBELL_UNARY(erfc)
__DOORBELL_UNARY(erfinv) __DOORBELL_UNARY(erfcinv) __DOORBELL_UNARY(normcdf)
__DOORBELL_UNARY(normcdfinv) __DOORBELL_UNARY(tgamma) __DOORBELL_UNARY(lgamma)
__DOORBELL_BINARY(fmin) __DOORBELL_BINARY(fmax) __DOORBELL_BINARY(fdim) __DOORBELL_BINARY(copysign)
__DOORBELL_BINARY(nextafter) __DOORBELL_BINARY(fmod) __DOORBELL_BINARY(remainder)
__DOORBELL_BINARY(pow) __DOORBELL_BINARY(atan2) __DOORBELL_BINARY(hypot) __DOORBELL_BINARY(rhypot)
__DOORBELL_TERNARY(fma) __DOORBELL_TERNARY(norm3d) __DOORBELL_TERNARY(rnorm3d)

__DOORBELL_UNARY_TO(ilogb, int, int, __doorbell::ilogb(x))
__DOORBELL_UNARY_TO(lrint, long, long, __doorbell::saturate<long>(rint(x)))
__DOORBELL_UNARY_TO(lround, long, long, __doorbell::saturate<long>(round(x)))
__DOORBELL_UNARY_TO(llrint, long long, long long, lrint(x))
__DOORBELL_UNARY_TO(llround, long long, long long, lround(x))

#define __DOORBELL_SCALE(name, Int)                                                                                    \
  __DOORBELL_MATH float name##f(float x, Int n) { return __doorbell::ldexp(x, n); }                                    \
  __DOORBELL_MATH float name(float x, Int n) { return __doorbell::ldexp(x, n); }                                       \
  __DOORBELL_MATH double name(__doorbell::number auto x, Int n) { return __doorbell::ldexp<double>(x, n); }            \
  __DOORBELL_EXPORT(name)

__DOORBELL_SCALE(ldexp, int) __DOORBELL_SCALE(scalbn, int) __DOORBELL_SCALE(scalbln, long)

#define __DOORBELL_X_INT(T) T x, int *n
#define __DOORBELL_XY_INT(T) T x, T y, int *n
#define __DOORBELL_X_OUT(T) T x, T *a
#define __DOORBELL_X_OUT_OUT(T) T x, T *a, T *b

__DOORBELL_OVERLOADS(frexp, float, double, __DOORBELL_X_INT, __doorbell::frexp(x, n))
__DOORBELL_OVERLOADS(remquo, float, double, __DOORBELL_XY_INT, __doorbell::remquo(x, y, n))
__DOORBELL_OVERLOADS(modf, float, double, __DOORBELL_X_OUT, __doorbell::modf(x, a))
__DOORBELL_OVERLOADS(sincos, void, void, __DOORBELL_X_OUT_OUT, __doorbell::sincos(x, a, b))
__DOORBELL_OVERLOADS(sincospi, void, void, __DOORBELL_X_OUT_OUT, __doorbell::sincospi(x, a, b))
__DOORBELL_EXPORT(frexp) __DOORBELL_EXPORT(remquo) __DOORBELL_EXPORT(modf)

__DOORBELL_MATH float nanf(const char *) { return NAN; }
__DOORBELL_MATH double nan(const char *) { return NAN; }
__DOORBELL_EXPORT(nan)

__DOORBELL_MATH float abs(float x) { return fabs(x); }
__DOORBELL_MATH double abs(double x) { return fabs(x); }
__DOORBELL_MATH float fdividef(float x, float y) { return x / y; }

// min and max convert their arguments as + does, and skip a NaN as fmin does.
#define __DOORBELL_EXTREME(name, before)                                                                               \
  __DOORBELL_MATH auto name(__doorbell::number auto x, __doorbell::number auto y) {                                    \
    using T = decltype(+x + +y);                                                                                       \
    if constexpr (__is_floating_point(T)) return f##name((T)x, (T)y);                                                  \
    else return (T)x before (T)y ? (T)x : (T)y;                                                                        \
  }

__DOORBELL_EXTREME(min, <) __DOORBELL_EXTREME(max, >)

#define __DOORBELL_CLASSIFY(name, Result, result)                                                                      \
  __DOORBELL_MATH Result name(float x) { return result; }                                                              \
  __DOORBELL_MATH Result name(double x) { return result; }                                                             \
  __DOORBELL_MATH Result name(__doorbell::number auto x) { return name(double(x)); }                                   \
  namespace std { using ::name; }

__DOORBELL_CLASSIFY(isnan, bool, __builtin_isnan(x))
__DOORBELL_CLASSIFY(isinf, bool, __builtin_isinf(x))
__DOORBELL_CLASSIFY(isfinite, bool, __builtin_isfinite(x))
__DOORBELL_CLASSIFY(isnormal, bool, __builtin_isnormal(x))
__DOORBELL_CLASSIFY(signbit, bool, __builtin_signbit(x))
__DOORBELL_CLASSIFY(fpclassify, int, __builtin_fpclassify(FP_NAN, FP_INFINITE, FP_NORMAL, FP_SUBNORMAL, FP_ZERO, x))

namespace std { using ::abs; }

#undef __DOORBELL_CLASSIFY
#undef __DOORBELL_EXTREME
#undef __DOORBELL_X_OUT_OUT
#undef __DOORBELL_X_OUT
#undef __DOORBELL_XY_INT
#undef __DOORBELL_X_INT
#undef __DOORBELL_SCALE
#undef __DOORBELL_TERNARY
#undef __DOORBELL_BINARY
#undef __DOORBELL_UNARY
#undef __DOORBELL_UNARY_TO
#undef __DOORBELL_XYZ
#undef __DOORBELL_XY
#undef __DOORBELL_X
#undef __DOORBELL_OVERLOADS
#undef __DOORBELL_EXPORT

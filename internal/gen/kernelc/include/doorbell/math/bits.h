// The layout of floats, and the functions that are exact.
#pragma once

namespace __doorbell {

template <class T> struct format;
template <> struct format<float> {
  using word = unsigned;
  static constexpr int fraction_bits = 23, bias = 127;
};
template <> struct format<double> {
  using word = unsigned long long;
  static constexpr int fraction_bits = 52, bias = 1023;
};

template <class T> constexpr bool is_float = __is_same(T, float);
template <class T> constexpr int fraction_bits = format<T>::fraction_bits;
template <class T> constexpr int bias = format<T>::bias;
template <class T> constexpr T infinity = __builtin_inff();
template <class T> constexpr T not_a_number = __builtin_nanf("");
template <class T> using word = typename format<T>::word;

__DOORBELL_GENERIC word<T> to_bits(T x) { return __builtin_bit_cast(word<T>, x); }
__DOORBELL_GENERIC T from_bits(word<T> x) { return __builtin_bit_cast(T, x); }

__DOORBELL_GENERIC T fabs(T x) { return __builtin_elementwise_abs(x); }
__DOORBELL_GENERIC T sqrt(T x) { return __builtin_elementwise_sqrt(x); }
__DOORBELL_GENERIC T floor(T x) { return __builtin_elementwise_floor(x); }
__DOORBELL_GENERIC T ceil(T x) { return __builtin_elementwise_ceil(x); }
__DOORBELL_GENERIC T trunc(T x) { return __builtin_elementwise_trunc(x); }
__DOORBELL_GENERIC T rint(T x) { return __builtin_elementwise_rint(x); }
__DOORBELL_GENERIC T nearbyint(T x) { return rint(x); }
__DOORBELL_GENERIC T copysign(T x, same<T> sign) { return __builtin_elementwise_copysign(x, sign); }
__DOORBELL_GENERIC T fma(T x, same<T> y, same<T> z) { return __builtin_elementwise_fma(x, y, z); }
__DOORBELL_GENERIC T fdim(T x, T y) { return x <= y ? 0 : x - y; }

__DOORBELL_GENERIC T fmin(T x, same<T> y) {
  if constexpr (is_float<T>) return __builtin_fminf(x, y);
  else return __builtin_fmin(x, y);
}

__DOORBELL_GENERIC T fmax(T x, same<T> y) {
  if constexpr (is_float<T>) return __builtin_fmaxf(x, y);
  else return __builtin_fmax(x, y);
}

// LLVM's own rounds twice on NVIDIA's GPUs.
__DOORBELL_GENERIC T round(T x) {
  T whole = trunc(x);
  return whole + copysign(T(fabs(x - whole) >= T(0.5)), x);
}

// clamp limits the magnitude of x, and lets a NaN through.
__DOORBELL_GENERIC T clamp(T x, same<T> limit) { return fabs(x) > limit ? copysign(limit, x) : x; }

// is_regular says that x is finite and not zero.
__DOORBELL_GENERIC bool is_regular(T x) { return x != 0 && __builtin_isfinite(x); }

// saturate truncates x to the nearest value that an integer type has, and gives 0 for a NaN.
template <class I, class T> __DOORBELL_INLINE I saturate(T x) {
  constexpr I least = __is_signed(I) ? I(1ull << (8 * sizeof(I) - 1)) : 0, most = ~least;
  return x >= T(most) ? most : x > T(least) ? I(x) : x != x ? 0 : least;
}

// power_of_two returns 2^n, if that is a normal number.
__DOORBELL_GENERIC T power_of_two(int n) { return from_bits<T>((word<T>(n) + bias<T>) << fraction_bits<T>); }

// scale returns x 2^n with one rounding, for an x near 1 and |n| up to nearly twice the bias.
__DOORBELL_GENERIC T scale(T x, int n) { return x * power_of_two<T>(n >> 1) * power_of_two<T>(n - (n >> 1)); }

// split returns m and sets the exponent so that x = m 2^exponent and low <= m < 2 low. x is positive and finite.
__DOORBELL_GENERIC T split(T x, same<T> low, int *exponent) {
  bool tiny = x < power_of_two<T>(1 - bias<T>);
  word<T> bits = to_bits(tiny ? x * power_of_two<T>(fraction_bits<T>) : x);
  int n = (__make_signed(word<T>))(bits - to_bits(low)) >> fraction_bits<T>;
  *exponent = tiny ? n - fraction_bits<T> : n;
  return from_bits<T>(bits - (word<T>(n) << fraction_bits<T>));
}

__DOORBELL_GENERIC T frexp(T x, int *exponent) {
  *exponent = 0;
  return is_regular(x) ? copysign(split(fabs(x), 0.5, exponent), x) : x;
}

__DOORBELL_GENERIC T ldexp(T x, long n) {
  constexpr long limit = bias<T> + fraction_bits<T> + 4;
  int exponent;
  T m = frexp(x, &exponent);
  n = n < -2 * limit ? -limit : n > 2 * limit ? limit : n + exponent;
  return scale(m, n < -limit ? -limit : n > limit ? limit : n);
}

__DOORBELL_GENERIC int ilogb(T x) {
  int exponent;
  frexp(x, &exponent);
  return is_regular(x) ? exponent - 1 : __builtin_isinf(x) ? __INT_MAX__ : -__INT_MAX__ - 1;
}

__DOORBELL_GENERIC T logb(T x) { return is_regular(x) ? T(ilogb(x)) : x == 0 ? -infinity<T> : fabs(x); }

__DOORBELL_GENERIC T modf(T x, T *whole) {
  *whole = trunc(x);
  return copysign(__builtin_isinf(x) ? 0 : x - *whole, x);
}

__DOORBELL_GENERIC T nextafter(T x, T towards) {
  if (__builtin_isunordered(x, towards)) return x + towards;
  if (x == towards) return towards;
  if (x == 0) return copysign(from_bits<T>(1), towards);
  return from_bits<T>(to_bits(x) + ((x < towards) == (x > 0) ? 1 : -1));
}

// long_divide returns the remainder of two magnitudes, and the low bits of their quotient. Each step takes as many
// bits of the quotient as one fma can subtract exactly.
__DOORBELL_GENERIC T long_divide(T a, T b, unsigned *quotient) {
  *quotient = 0;
  if (!(a < infinity<T> && b > 0)) return not_a_number<T>;
  while (a >= b) {
    int shift = ilogb(a) - ilogb(b) - (fraction_bits<T> - 2);
    if (shift < 0) shift = 0;
    T divisor = ldexp(b, shift), digit = trunc(a / divisor);
    a = fma(-digit, divisor, a);
    if (a < 0) a += divisor, digit -= 1;
    if (shift < 32) *quotient += (unsigned)word<T>(digit) << shift;
  }
  return a;
}

__DOORBELL_GENERIC T fmod(T x, T y) {
  unsigned quotient;
  return copysign(long_divide(fabs(x), fabs(y), &quotient), x);
}

__DOORBELL_GENERIC T remquo(T x, T y, int *quotient) {
  unsigned q;
  T b = fabs(y), r = long_divide(fabs(x), b, &q);
  if (r > b - r || (r == b - r && q & 1)) r -= b, q++;
  *quotient = (x < 0) != (y < 0) ? -int(q & 7) : int(q & 7);
  return __builtin_signbit(x) ? -r : r;
}

__DOORBELL_GENERIC T remainder(T x, T y) {
  int quotient;
  return remquo(x, y, &quotient);
}

// horner evaluates a polynomial, given its coefficients from the constant up.
template <class T, int n> __DOORBELL_INLINE T horner(T x, const T (&coefficients)[n]) {
  T sum = coefficients[n - 1];
#pragma unroll
  for (int i = n - 2; i >= 0; i--) sum = fma(sum, x, coefficients[i]);
  return sum;
}

} // namespace __doorbell

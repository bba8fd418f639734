// Exponentials, logarithms, powers and the hyperbolic functions.
#pragma once

namespace __doorbell {

// Beyond exp_limit, exp is zero or infinite by a wide margin.
template <class T> constexpr T exp_limit = is_float<T> ? 130 : 1000;

// nearest returns the integer nearest to x y, also as an int. Unlike a cast, it is harmless for a NaN.
__DOORBELL_GENERIC T nearest(T x, T y, int *n) {
  T shifter = T(1.5) * power_of_two<T>(fraction_bits<T>), shifted = fma(x, y, shifter);
  *n = to_bits(shifted) - to_bits(shifter);
  return shifted - shifter;
}

// exp_parts returns exp(x) / 2^n, which is near 1.
__DOORBELL_GENERIC pair<T> exp_parts(pair<T> x, int *n) {
  if (fabs(x.hi) > exp_limit<T>) x = {copysign(exp_limit<T>, x.hi)};
  T k = nearest(x.hi, log2_e<T>.hi, n);
  pair<T> r = ordered_sum(fma(k, -ln2<T>.hi, x.hi), fma(k, -ln2<T>.lo, x.lo)), sum = ordered_sum(T(1), r.hi);
  return ordered_sum(sum.hi, sum.lo + fma(r.hi * r.hi, fit::exp(r.hi), fma(r.lo, r.hi, r.lo)));
}

__DOORBELL_GENERIC T exp_of_pair(pair<T> x) {
  int n;
  T m = exp_parts(x, &n).hi;
  return scale(m, n);
}

__DOORBELL_GENERIC T exp_near_zero(T r) { return fma(fma(fit::exp(r), r, 1), r, 1); }

__DOORBELL_GENERIC T exp(T x) {
  int n;
  x = clamp(x, exp_limit<T>);
  T k = nearest(x, log2_e<T>.hi, &n);
  return scale(exp_near_zero(fma(k, -ln2<T>.lo, fma(k, -ln2<T>.hi, x))), n);
}

__DOORBELL_GENERIC T exp2(T x) {
  int n;
  x = clamp(x, T(1.5) * exp_limit<T>);
  T f = x - nearest(x, T(1), &n);
  return scale(exp_near_zero(fma(f, ln2<T>.hi, f * ln2<T>.lo)), n);
}

__DOORBELL_GENERIC T exp10(T x) { return exp_of_pair(multiply(ln10<T>, {x})); }

__DOORBELL_GENERIC T expm1(T x) {
  if (fabs(x) < T(0.34)) return copysign(fma(x * x, fit::exp(x), x), x);
  int n;
  pair<T> m = exp_parts(pair<T>{x}, &n);
  T power = scale(m.hi, n);
  return x > 50 ? power : add(pair<T>{power, scale(m.lo, n)}, {-1}).hi;
}

// log_special returns the logarithm of a number that is not positive and finite, and otherwise the one given.
__DOORBELL_GENERIC T log_special(T x, T regular) {
  return x > 0 && x < infinity<T> ? regular : x == 0 ? -infinity<T> : x < 0 ? not_a_number<T> : x;
}

// log_parts has an error well under an ulp.
__DOORBELL_GENERIC pair<T> log_parts(T x) {
  int n;
  T f = split(x, M_SQRT1_2, &n) - 1, k = n;
  T hi = fma(k, ln2<T>.hi, f), lo = fma(k, ln2<T>.hi, -hi) + f;
  return {hi, fma(f * f, fit::log(f), fma(k, ln2<T>.lo, lo))};
}

__DOORBELL_GENERIC T log(T x) { return log_special(x, log_parts(x).value()); }

__DOORBELL_GENERIC T log_times(T x, pair<T> factor) {
  pair<T> parts = log_parts(x);
  return log_special(x, multiply(ordered_sum(parts.hi, parts.lo), factor).value());
}

__DOORBELL_GENERIC T log2(T x) { return log_times(x, log2_e<T>); }
__DOORBELL_GENERIC T log10(T x) { return log_times(x, log10_e<T>); }

__DOORBELL_GENERIC T log1p(T x) {
  pair<T> sum = exact_sum(T(1), x), parts = log_parts(sum.hi);
  return log_special(sum.hi, copysign(parts.hi + (parts.lo + sum.lo / sum.hi), x));
}

// precise_log has about ten bits more than T, which is what exp can lose.
__DOORBELL_GENERIC pair<T> precise_log(T x) {
  int n;
  T f = split(x, M_SQRT1_2, &n) - 1;
  pair<T> s = divide(pair<T>{f}, ordered_sum(T(2), f)), square = multiply(s, s);
  pair<T> series = multiply(square, add(two_thirds<T>, {square.hi * fit::atanh(square.hi)}));
  return add(multiply(ln2<T>, {T(n)}), multiply(s, add(series, {2})));
}

__DOORBELL_GENERIC T general_pow(T x, T y) {
  if (y == 0 || x == 1 || (x == -1 && __builtin_isinf(y))) return 1;
  T a = fabs(x), result;
  if (is_regular(x) && is_regular(y)) result = exp_of_pair(multiply(precise_log(a), {y}));
  else result = __builtin_isunordered(x, y) ? x + y : (a > 1) == (y > 0) ? infinity<T> : 0;
  if (y != trunc(y)) return x < 0 && x > -infinity<T> ? not_a_number<T> : result;
  return y / 2 != trunc(y / 2) ? copysign(result, x) : result;
}

// A constant exponent of 2 leaves only the product.
__DOORBELL_GENERIC T pow(T x, T y) { return y == 2 ? x * x : general_pow(x, y); }

// half_exp returns exp(a) / 2 without overflow on the way.
__DOORBELL_GENERIC T half_exp(T a) {
  int n;
  T m = exp_parts(pair<T>{a}, &n).hi;
  return scale(m, n - 1);
}

__DOORBELL_GENERIC T cosh(T x) {
  T e = half_exp(fabs(x));
  return e + T(0.25) / e;
}

__DOORBELL_GENERIC T sinh(T x) {
  T a = fabs(x);
  if (a < 1) {
    T u = expm1(a);
    return copysign((u + u / (u + 1)) / 2, x);
  }
  T e = half_exp(a);
  return copysign(e - T(0.25) / e, x);
}

__DOORBELL_GENERIC T tanh(T x) {
  T a = fabs(x), square = x * x;
  return copysign(a < T(0.625) ? fma(a * square, fit::tanh(square), a) : 1 - 2 / (exp(2 * a) + 1), x);
}

// Above this, x^2 + 1 is x^2.
template <class T> constexpr T dwarfs_one = is_float<T> ? 0x1p13 : 0x1p27;

__DOORBELL_GENERIC T asinh(T x) {
  T a = fabs(x);
  bool large = a > dwarfs_one<T>;
  T y = log1p(large ? a - 1 : fma(a, a / (1 + sqrt(fma(a, a, 1))), a));
  return copysign(large ? y + ln2<T>.hi : y, x);
}

__DOORBELL_GENERIC T acosh(T x) {
  T t = x - 1;
  bool large = x > dwarfs_one<T>;
  T y = log1p(large ? t : t + sqrt(fma(t, t, 2 * t)));
  return x < 1 ? not_a_number<T> : large ? y + ln2<T>.hi : y;
}

__DOORBELL_GENERIC T atanh(T x) {
  T a = fabs(x);
  return a > 1 ? not_a_number<T> : copysign(log1p(2 * fma(a, a / (1 - a), a)) / 2, x);
}

} // namespace __doorbell

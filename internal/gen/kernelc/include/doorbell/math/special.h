// The error and gamma functions.
#pragma once

namespace __doorbell {

// Beyond erf_limit, erfc is zero, and so is normcdf below its negative.
template <class T> constexpr T erf_limit = is_float<T> ? 15 : 40;

// scaled_erfc returns exp(a^2) erfc(a), for an a that is finite and not negative.
__DOORBELL_GENERIC T scaled_erfc(T a) {
  T t = divide(exact_sum(a, T(-4)), exact_sum(a, T(4))).value();
  return divide(exact_sum(T(1), fit::erfcx(t)), exact_sum(T(1), 2 * a)).value();
}

// exp_times returns factor exp(x), which may be in range where exp(x) is not.
__DOORBELL_GENERIC T exp_times(pair<T> x, pair<T> factor) {
  int n;
  T m = multiply(exp_parts(x, &n), factor).value();
  return ldexp(m, n);
}

__DOORBELL_GENERIC T erf(T x) {
  T a = clamp(fabs(x), erf_limit<T>);
  return copysign(a < 1 ? fma(a, fit::erf(a * a), a) : fma(-exp(-a * a), scaled_erfc(a), 1), x);
}

__DOORBELL_GENERIC T erfc(T x) {
  T a = clamp(fabs(x), erf_limit<T>), tail = exp_times(exact_product(a, -a), {scaled_erfc(a)});
  return x < 0 ? 2 - tail : tail;
}

__DOORBELL_GENERIC T normcdf(T x) {
  T a = clamp(fabs(x), erf_limit<T>), tail = exp_times(exact_product(a, a / -2), {scaled_erfc(a * T(M_SQRT1_2)) / 2});
  return x > 0 ? 1 - tail : tail;
}

__DOORBELL_GENERIC T erfinv_middle(T x) { return fma(x, fit::erfinv(fma(x, x, -9.0 / 32)), x); }

// erfcinv_tail takes a q of at most 1/4, and solves log(erfc(x)) = log(q) by Newton's method.
__DOORBELL_GENERIC T erfcinv_tail(T q) {
  if (!(q > 0)) return q == 0 ? infinity<T> : not_a_number<T>;
  T target = log(q), s = sqrt(-target), x = s * fit::erfcinv(1 / float(s));
  for (int i = 0; i < (is_float<T> ? 1 : 2); i++) {
    T scaled = scaled_erfc(x);
    x = fma(log(scaled) - fma(x, x, target), scaled * T(1 / M_2_SQRTPI), x);
  }
  return x;
}

__DOORBELL_GENERIC T erfinv(T x) {
  T a = fabs(x);
  return copysign(a < T(0.75) ? erfinv_middle(a) : erfcinv_tail(1 - a), x);
}

__DOORBELL_GENERIC T erfcinv(T q) {
  T x = 1 - q, a = fabs(x);
  return copysign(a < T(0.75) ? erfinv_middle(a) : erfcinv_tail(q < 1 ? q : 2 - q), x);
}

__DOORBELL_GENERIC T normcdfinv(T p) { return fma(erfcinv(2 * p), -M_SQRT2, 0); }

// The gamma functions work in double for both types. Gamma(a) is exp(log) / divisor.
struct gamma_parts {
  pair<double> log, divisor;
};

__DOORBELL_GENERIC pair<T> log_of_pair(pair<T> x) { return add(precise_log(x.hi), {x.lo / x.hi}); }

// stirling steps a positive argument up to where Stirling's series is accurate.
__DOORBELL_GENERIC gamma_parts stirling(T a) {
  pair<T> x = {a}, divisor = {1};
  for (; x.hi < 12; x = add(x, {1})) divisor = multiply(divisor, x);
  T r = 1 / x.hi;
  T series = r * horner(r * r, {1.0 / 12, -1.0 / 360, 1.0 / 1260, -1.0 / 1680, 1.0 / 1188, -691.0 / 360360, 1.0 / 156,
                                -3617.0 / 122400});
  pair<T> leading = add(multiply(add(x, {-0.5}), log_of_pair(x)), -x);
  return {add(leading, add(log_root_2pi<T>, {series})), divisor};
}

// Outside these, the first term of an expansion is the whole answer.
constexpr double gamma_small = 0x1p-60, gamma_large = 0x1p60;

__DOORBELL_GENERIC T tgamma(T argument) {
  double x = argument, a = fabs(x);
  if (!(a > gamma_small)) return 1 / argument;
  if (x < 0 && x == trunc(x)) return not_a_number<T>;
  if (a > 200) return x > 0 ? infinity<T> : T(0 * sinpi(x));
  gamma_parts g = stirling(a);
  if (x < 0) g = {-g.log, divide(exact_product(a, sinpi(x)), multiply(pi<double>, g.divisor))}; // reflection
  return exp_times(g.log, divide(pair<double>{1}, g.divisor));
}

__DOORBELL_GENERIC T lgamma(T argument) {
  double x = argument, a = fabs(x);
  if (x <= 0 && x == trunc(x)) return infinity<T>;
  if (!(a > gamma_small && a < gamma_large)) return a < 1 ? -log(a) : fma(a, log(a) - 1, 0);
  if (fabs(x - 1) < 0.125) return fma(x - 1, fit::lgamma1(x - 1), 0);
  if (fabs(x - 2) < 0.125) return (x - 2) * fit::lgamma2(x - 2);
  gamma_parts g = stirling(a);
  if (x < 0) g = {-g.log, divide(exact_product(a, fabs(sinpi(x))), multiply(pi<double>, g.divisor))};
  return add(g.log, -log_of_pair(g.divisor)).hi;
}

} // namespace __doorbell

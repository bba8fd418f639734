// Cube roots and the lengths of vectors.
#pragma once

namespace __doorbell {

// rough_rcbrt turns x into m = |x| / 8^n, and returns 1 / cbrt(m) to well over half of T's precision.
__DOORBELL_GENERIC T rough_rcbrt(T *x, int *n) {
  int exponent;
  T m = split(fabs(*x), 0.5, &exponent);
  *n = (exponent + 3 * bias<T>) / 3 - bias<T>;
  m *= T(1 << (exponent - 3 * *n));
  T y = fit::rcbrt(float(m));
  for (int i = 0; i < (is_float<T> ? 2 : 3); i++) y = fma(fma(-m * y, y * y, 1), y * T(1.0 / 3), y);
  *x = m;
  return y;
}

__DOORBELL_GENERIC T cbrt(T x) {
  int n;
  T m = x, y = rough_rcbrt(&m, &n), root = m * y * y;
  pair<T> cube = multiply(exact_product(root, root), {root});
  root = fma(m - cube.hi - cube.lo, y * y * T(1.0 / 3), root);
  return is_regular(x) ? copysign(root * power_of_two<T>(n), x) : x;
}

__DOORBELL_GENERIC T rcbrt(T x) {
  int n;
  T m = x, y = rough_rcbrt(&m, &n);
  pair<T> one = multiply(exact_product(y, y), exact_product(m, y));
  y = fma(1 - one.hi - one.lo, y * T(1.0 / 3), y);
  return is_regular(x) ? copysign(y * power_of_two<T>(-n), x) : 1 / x;
}

// length returns the length of a vector, or its reciprocal, without overflow or underflow on the way.
template <bool reciprocal, class T, class... Rest> __DOORBELL_INLINE T length(T x, Rest... rest) {
  T largest = fabs(x);
  ((largest = fmax(largest, fabs(rest))), ...);
  if (largest == infinity<T>) return reciprocal ? 0 : largest;
  T big = power_of_two<T>(bias<T> * 3 / 4), edge = power_of_two<T>(bias<T> * 3 / 8);
  T down = largest > edge ? 1 / big : largest < 1 / edge ? big : 1;
  T up = largest > edge ? big : largest < 1 / edge ? 1 / big : 1;
  T sum = (x * down) * (x * down);
  ((sum = fma(rest * down, rest * down, sum)), ...);
  return reciprocal ? 1 / sqrt(sum) * down : sqrt(sum) * up;
}

__DOORBELL_GENERIC T hypot(T x, T y) { return length<false>(x, y); }
__DOORBELL_GENERIC T rhypot(T x, T y) { return length<true>(x, y); }
__DOORBELL_GENERIC T norm3d(T x, T y, T z) { return length<false>(x, y, z); }
__DOORBELL_GENERIC T rnorm3d(T x, T y, T z) { return length<true>(x, y, z); }

__DOORBELL_INLINE double rsqrt(double x) { return 1 / sqrt(x); }

} // namespace __doorbell

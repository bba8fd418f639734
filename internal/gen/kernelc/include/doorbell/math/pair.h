// Numbers of twice the precision, held as a sum of two floats or two doubles.
#pragma once

namespace __doorbell {

template <class T> struct pair {
  T hi, lo = 0;

  __device__ __forceinline__ T value() const { return hi + lo; }
  __device__ __forceinline__ pair operator-() const { return {-hi, -lo}; }
};

template <class T> constexpr pair<T> constant(double hi, double lo) { return {T(hi), T(hi - T(hi) + lo)}; }

template <class T> constexpr pair<T> pi = constant<T>(0x1.921fb54442d18p+1, 0x1.1a62633145c07p-53);
template <class T> constexpr pair<T> half_pi = {pi<T>.hi / 2, pi<T>.lo / 2};
template <class T> constexpr pair<T> ln2 = constant<T>(0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56);
template <class T> constexpr pair<T> ln10 = constant<T>(0x1.26bb1bbb55516p+1, -0x1.f48ad494ea3e9p-53);
template <class T> constexpr pair<T> log2_e = constant<T>(0x1.71547652b82fep+0, 0x1.777d0ffda0d24p-56);
template <class T> constexpr pair<T> log10_e = constant<T>(0x1.bcb7b1526e50ep-2, 0x1.95355baaafad3p-57);
template <class T> constexpr pair<T> two_thirds = constant<T>(0x1.5555555555555p-1, 0x1.5555555555555p-55);
template <class T> constexpr pair<T> log_root_2pi = constant<T>(0x1.d67f1c864beb5p-1, -0x1.65b5a1b7ff5dfp-55);

// ordered_sum is exact if a is zero or its exponent is no less than b's.
__DOORBELL_GENERIC pair<T> ordered_sum(T a, T b) {
  T sum = a + b;
  return {sum, a - sum + b};
}

__DOORBELL_GENERIC pair<T> exact_sum(T a, T b) {
  T sum = a + b, b_part = sum - a;
  return {sum, (a - (sum - b_part)) + (b - b_part)};
}

__DOORBELL_GENERIC pair<T> exact_product(T a, T b) {
  T product = a * b;
  return {product, fma(a, b, -product)};
}

__DOORBELL_GENERIC pair<T> add(pair<T> a, same<pair<T>> b) {
  pair<T> sum = exact_sum(a.hi, b.hi);
  return ordered_sum(sum.hi, sum.lo + (a.lo + b.lo));
}

__DOORBELL_GENERIC pair<T> multiply(pair<T> a, same<pair<T>> b) {
  pair<T> product = exact_product(a.hi, b.hi);
  return {product.hi, fma(a.hi, b.lo, fma(a.lo, b.hi, product.lo))};
}

__DOORBELL_GENERIC pair<T> divide(pair<T> a, same<pair<T>> b) {
  T inverse = 1 / b.hi, quotient = a.hi * inverse;
  return {quotient, fma(-quotient, b.lo, fma(-quotient, b.hi, a.hi) + a.lo) * inverse};
}

} // namespace __doorbell

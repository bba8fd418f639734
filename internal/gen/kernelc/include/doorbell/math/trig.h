// The trigonometric functions and their inverses.
#pragma once

namespace __doorbell {

// An angle is quadrant pi/2 + rest, where |rest| is at most about pi/4.
template <class T> struct angle {
  pair<T> rest;
  int quadrant;
};

// reduce_large is Payne and Hanek's reduction, for an a of at least 2^15. It multiplies by only those 192 bits of 2/pi
// that neither give whole turns nor are too small to matter.
__DOORBELL_GENERIC angle<T> reduce_large(double a) {
  using u64 = unsigned long long;
  using u128 = unsigned __int128;
  static constexpr u64 two_over_pi[] = {
      0x0000000000000000, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
      0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41,
      0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7,
      0x4f463f669e5fea2d, 0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab,
  };
  u64 bits = to_bits(a), m = (bits & ((1ull << 52) - 1)) | 1ull << 52;
  int exponent = int(bits >> 52) - bias<double> - 52, first = exponent + 62, shift = first & 63;
  const u64 *words = two_over_pi + (first >> 6);
  auto window = [=](int i) { return words[i] << shift | words[i + 1] >> 1 >> (63 - shift); };
  u128 turns = (u128(m * window(0)) << 64) + u128(m) * window(1) + (u128(m) * window(2) >> 64);

  __int128 fraction = turns << 2;
  const u64 low_43 = (1ull << 43) - 1;
  pair<double> top = exact_sum((long long)(fraction >> 86) * 0x1p-42, (u64(fraction >> 43) & low_43) * 0x1p-85);
  pair<double> rest = multiply(add(top, {(u64(fraction) & low_43) * 0x1p-128}), half_pi<double>);
  return {constant<T>(rest.hi, rest.lo), int(turns >> 126) + (fraction < 0)};
}

// reduce takes an a that is not negative. An infinity gives NaNs.
__DOORBELL_GENERIC angle<T> reduce(T a) {
  if (__builtin_expect(a >= (is_float<T> ? 0x1p15f : 0x1p30f) && a < infinity<T>, 0)) return reduce_large<T>(a);
  constexpr T third_part = is_float<T> ? -0x1.ee59dap-50 : -0x1.f1976b7ed8fbcp-110; // of pi/2
  int quadrant;
  T k = nearest(a, T(M_2_PI), &quadrant);
  pair<T> second = exact_product(k, -half_pi<T>.lo), rest = ordered_sum(fma(k, -half_pi<T>.hi, a), second.hi);
  return {{rest.hi, rest.lo + fma(k, -third_part, second.lo)}, quadrant};
}

// reduce_pi reduces the angle a pi, for an a that is not negative.
__DOORBELL_GENERIC angle<T> reduce_pi(T a) {
  int quadrant;
  T turn = fma(floor(a / 2), -2, a), k = nearest(turn, T(2), &quadrant);
  return {multiply(pi<T>, {fma(k, -0.5, turn)}), quadrant};
}

__DOORBELL_GENERIC pair<T> sin_near_zero(pair<T> r) {
  T square = r.hi * r.hi;
  return {r.hi, fma(r.hi * square, fit::sin(square), r.lo)};
}

__DOORBELL_GENERIC pair<T> cos_near_zero(pair<T> r) {
  T square = r.hi * r.hi, half = r.hi / -2, hi = fma(half, r.hi, 1);
  return {hi, fma(square * square, fit::cos(square), fma(-r.hi, r.lo, fma(half, r.hi, 1 - hi)))};
}

__DOORBELL_GENERIC T sin_of(angle<T> a) {
  T sine = sin_near_zero(a.rest).value(), cosine = cos_near_zero(a.rest).value(), y = a.quadrant & 1 ? cosine : sine;
  return a.quadrant & 2 ? 0 - y : y; // a zero stays positive
}

__DOORBELL_GENERIC T cos_of(angle<T> a) { return sin_of<T>({a.rest, int(a.quadrant + 1u)}); }

// odd returns f(x), given f(|x|) of an odd function.
__DOORBELL_GENERIC T odd(T x, T y) { return __builtin_signbit(x) ? -y : y; }

__DOORBELL_GENERIC T sin(T x) { return odd(x, sin_of(reduce(fabs(x)))); }
__DOORBELL_GENERIC T cos(T x) { return cos_of(reduce(fabs(x))); }
__DOORBELL_GENERIC T sinpi(T x) { return odd(x, sin_of(reduce_pi(fabs(x)))); }
__DOORBELL_GENERIC T cospi(T x) { return cos_of(reduce_pi(fabs(x))); }

__DOORBELL_GENERIC void sincos(T x, T *sine, T *cosine) {
  angle<T> a = reduce(fabs(x));
  *sine = odd(x, sin_of(a)), *cosine = cos_of(a);
}

__DOORBELL_GENERIC void sincospi(T x, T *sine, T *cosine) { *sine = sinpi(x), *cosine = cospi(x); }

__DOORBELL_GENERIC T tan(T x) {
  angle<T> a = reduce(fabs(x));
  pair<T> s = sin_near_zero(a.rest), c = cos_near_zero(a.rest);
  s = ordered_sum(s.hi, s.lo), c = ordered_sum(c.hi, c.lo);
  bool turned = a.quadrant & 1;
  return odd(x, divide(turned ? -c : s, turned ? s : c).value());
}

// subtract_from returns c - y, with little more than one rounding.
__DOORBELL_GENERIC T subtract_from(pair<T> c, T y) { return c.hi - (y - c.lo); }

// asin_folded returns asin(a) if a is at most 1/2, and otherwise acos(a).
__DOORBELL_GENERIC T asin_folded(T a) {
  bool fold = a > T(0.5);
  T square = fold ? fma(a, -0.5, 0.5) : a * a, s = fold ? sqrt(square) : a, y = fma(s * square, fit::asin(square), s);
  return fold ? 2 * y : y;
}

__DOORBELL_GENERIC T asin(T x) {
  T a = fabs(x), y = asin_folded(a);
  return copysign(a > T(0.5) ? subtract_from(half_pi<T>, y) : y, x);
}

__DOORBELL_GENERIC T acos(T x) {
  T y = asin_folded(fabs(x));
  return x > T(0.5) ? y : x < T(-0.5) ? subtract_from(pi<T>, y) : subtract_from(half_pi<T>, copysign(y, x));
}

__DOORBELL_GENERIC T atan_to_one(T t) { return fma(t * t * fit::atan(t * t), t, t); }

__DOORBELL_GENERIC T atan(T x) {
  T a = fabs(x), y = atan_to_one(a > 1 ? 1 / a : a);
  return copysign(a > 1 ? subtract_from(half_pi<T>, y) : y, x);
}

__DOORBELL_GENERIC T atan2(T y, T x) {
  T a = fabs(y), b = fabs(x);
  bool steep = a > b, left = __builtin_signbit(x);
  T r = atan_to_one(a == b ? T(a != 0) : (steep ? b : a) / (steep ? a : b));
  return copysign(steep ? subtract_from(half_pi<T>, left ? -r : r) : left ? subtract_from(pi<T>, r) : r, y);
}

} // namespace __doorbell

// The parts of <algorithm>, <array>, <bit>, <limits>, <type_traits> and <utility> that kernels use.
#pragma once

#pragma push_macro("T") // programs often define it
#undef T

namespace std {

template <class T, T v> struct integral_constant {
  using value_type = T;
  using type = integral_constant;
  static constexpr T value = v;
  constexpr operator T() const { return v; }
};
template <bool v> using bool_constant = integral_constant<bool, v>;
using true_type = bool_constant<true>;
using false_type = bool_constant<false>;

#define __DOORBELL_TRAIT(name)                                                                                         \
  template <class... T> constexpr bool name##_v = __##name(T...);                                                      \
  template <class... T> struct name : bool_constant<name##_v<T...>> {};
#define __DOORBELL_UNARY_TRAIT(name)                                                                                   \
  template <class T> constexpr bool name##_v = __##name(T);                                                            \
  template <class T> struct name : bool_constant<name##_v<T>> {};
#define __DOORBELL_BINARY_TRAIT(name)                                                                                  \
  template <class T, class T2> constexpr bool name##_v = __##name(T, T2);                                              \
  template <class T, class T2> struct name : bool_constant<name##_v<T, T2>> {};
#define __DOORBELL_TRANSFORM(name, builtin)                                                                            \
  template <class T> struct name { using type = builtin(T); };                                                         \
  template <class T> using name##_t = typename name<T>::type;

__DOORBELL_TRAIT(is_constructible)
__DOORBELL_UNARY_TRAIT(is_arithmetic)
__DOORBELL_UNARY_TRAIT(is_array)
__DOORBELL_UNARY_TRAIT(is_class)
__DOORBELL_UNARY_TRAIT(is_const)
__DOORBELL_UNARY_TRAIT(is_enum)
__DOORBELL_UNARY_TRAIT(is_floating_point)
__DOORBELL_UNARY_TRAIT(is_integral)
__DOORBELL_UNARY_TRAIT(is_pointer)
__DOORBELL_UNARY_TRAIT(is_reference)
__DOORBELL_UNARY_TRAIT(is_signed)
__DOORBELL_UNARY_TRAIT(is_standard_layout)
__DOORBELL_UNARY_TRAIT(is_trivially_copyable)
__DOORBELL_UNARY_TRAIT(is_unsigned)
__DOORBELL_UNARY_TRAIT(is_void)
__DOORBELL_BINARY_TRAIT(is_base_of)
__DOORBELL_BINARY_TRAIT(is_convertible)
__DOORBELL_BINARY_TRAIT(is_same)
__DOORBELL_TRANSFORM(decay, __decay)
__DOORBELL_TRANSFORM(make_signed, __make_signed)
__DOORBELL_TRANSFORM(make_unsigned, __make_unsigned)
__DOORBELL_TRANSFORM(remove_const, __remove_const)
__DOORBELL_TRANSFORM(remove_cv, __remove_cv)
__DOORBELL_TRANSFORM(remove_cvref, __remove_cvref)
__DOORBELL_TRANSFORM(remove_pointer, __remove_pointer)
__DOORBELL_TRANSFORM(remove_reference, __remove_reference_t)
__DOORBELL_TRANSFORM(underlying_type, __underlying_type)
#undef __DOORBELL_TRAIT
#undef __DOORBELL_UNARY_TRAIT
#undef __DOORBELL_BINARY_TRAIT
#undef __DOORBELL_TRANSFORM

template <bool, class T = void> struct enable_if {};
template <class T> struct enable_if<true, T> { using type = T; };
template <bool b, class T = void> using enable_if_t = typename enable_if<b, T>::type;
template <bool, class T, class> struct conditional { using type = T; };
template <class T, class T2> struct conditional<false, T, T2> { using type = T2; };
template <bool b, class T, class T2> using conditional_t = typename conditional<b, T, T2>::type;
template <class...> using void_t = void;
template <class T> concept integral = is_integral_v<T>;
template <class T> concept floating_point = is_floating_point_v<T>;

template <class T> __host__ __device__ T &&declval();
template <class T, class T2> using common_type_t = decay_t<decltype(false ? declval<T>() : declval<T2>())>;
template <class T> constexpr remove_reference_t<T> &&move(T &&x) { return static_cast<remove_reference_t<T> &&>(x); }
template <class T> constexpr T &&forward(remove_reference_t<T> &x) { return static_cast<T &&>(x); }
template <class To, class From> constexpr To bit_cast(const From &x) { return __builtin_bit_cast(To, x); }
template <class T> constexpr int popcount(T x) { return __builtin_popcountg(x); }

template <class T> constexpr void swap(T &a, T &b) {
  T old = std::move(a);
  a = std::move(b);
  b = std::move(old);
}

template <class T> constexpr const T &min(const T &a, const T &b) { return b < a ? b : a; }
template <class T> constexpr const T &max(const T &a, const T &b) { return a < b ? b : a; }
template <class T> constexpr const T &clamp(const T &x, const T &low, const T &high) {
  return x < low ? low : high < x ? high : x;
}

template <class T, class T2> struct pair {
  T first;
  T2 second;
};
template <class T, class T2> constexpr pair<T, T2> make_pair(T first, T2 second) { return {first, second}; }

template <class T, size_t n> struct array {
  using value_type = T;
  T elements[n];
  constexpr size_t size() const { return n; }
  constexpr T &operator[](size_t i) { return elements[i]; }
  constexpr const T &operator[](size_t i) const { return elements[i]; }
  constexpr T *data() { return elements; }
  constexpr const T *data() const { return elements; }
  constexpr T *begin() { return elements; }
  constexpr const T *begin() const { return elements; }
  constexpr T *end() { return elements + n; }
  constexpr const T *end() const { return elements + n; }
};

template <class T> struct numeric_limits {
  static_assert(is_integral_v<T>, "numeric_limits knows the integers, float and double");
  static constexpr bool is_specialized = true, is_integer = true, is_signed = is_signed_v<T>;
  static constexpr bool has_infinity = false, has_quiet_NaN = false;
  static constexpr int digits = is_same_v<T, bool> ? 1 : 8 * sizeof(T) - is_signed;
  static constexpr T max() { return T(~0ull >> (64 - digits)); }
  static constexpr T min() { return is_signed ? T(-max() - 1) : T(0); }
  static constexpr T lowest() { return min(); }
  static constexpr T epsilon() { return 0; }
  static constexpr T infinity() { return 0; }
  static constexpr T quiet_NaN() { return 0; }
};
template <class T> struct numeric_limits<const T> : numeric_limits<T> {};

#define __DOORBELL_LIMITS(T, NAME)                                                                                     \
  template <> struct numeric_limits<T> {                                                                               \
    static constexpr bool is_specialized = true, is_integer = false, is_signed = true;                                 \
    static constexpr bool has_infinity = true, has_quiet_NaN = true;                                                   \
    static constexpr int digits = __##NAME##_MANT_DIG__;                                                               \
    static constexpr T max() { return __##NAME##_MAX__; }                                                              \
    static constexpr T min() { return __##NAME##_MIN__; }                                                              \
    static constexpr T lowest() { return -max(); }                                                                     \
    static constexpr T epsilon() { return __##NAME##_EPSILON__; }                                                      \
    static constexpr T denorm_min() { return __##NAME##_DENORM_MIN__; }                                                \
    static constexpr T infinity() { return __builtin_inff(); }                                                         \
    static constexpr T quiet_NaN() { return __builtin_nanf(""); }                                                      \
  };
__DOORBELL_LIMITS(float, FLT)
__DOORBELL_LIMITS(double, DBL)
#undef __DOORBELL_LIMITS

} // namespace std

#pragma pop_macro("T")

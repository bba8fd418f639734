// Source that knows of HIP tells the vendors apart as HIP does.
#pragma once

#ifdef __AMDGCN__
#undef __CUDA_ARCH__
#undef __CUDACC__
#define __HIP_PLATFORM_AMD__ 1
#else
#define __HIP_PLATFORM_NVIDIA__ 1
#endif

// HIP's vectors have operators, which work on each element. These are templates, so a program's own come first.
namespace __doorbell {

// element widens a number to a vector.
template <int __i, class __V> constexpr auto element(const __V &__v) {
  if constexpr (!is_vector<__V>) return __v;
  else if constexpr (__i == 0) return __v.x;
  else if constexpr (__i == 1) return __v.y;
  else if constexpr (__i == 2) return __v.z;
  else return __v.w;
}

template <class __A, class __B>
concept vector_operands = is_vector<__A> && (__is_same(__A, __B) || __is_arithmetic(__B));

template <class __V, class __A, class __B, class __F> constexpr __V zip(const __A &__a, const __B &__b, __F __f) {
  __V __r{};
  using __E = decltype(__r.x);
  constexpr int __n = sizeof(__V) / sizeof(__E);
  __r.x = __f(__E(element<0>(__a)), __E(element<0>(__b)));
  if constexpr (__n > 1) __r.y = __f(__E(element<1>(__a)), __E(element<1>(__b)));
  if constexpr (__n > 2) __r.z = __f(__E(element<2>(__a)), __E(element<2>(__b)));
  if constexpr (__n > 3) __r.w = __f(__E(element<3>(__a)), __E(element<3>(__b)));
  return __r;
}

} // namespace __doorbell

#define __DOORBELL_VECTOR_OPERATOR(op)                                                                                 \
  template <class __V, class __B> requires __doorbell::vector_operands<__V, __B>                                       \
  constexpr __V operator op(const __V &__a, const __B &__b) {                                                          \
    return __doorbell::zip<__V>(__a, __b, [](auto __x, auto __y) { return __x op __y; });                              \
  }                                                                                                                    \
  template <class __A, class __V> requires(__doorbell::is_vector<__V> && __is_arithmetic(__A))                         \
  constexpr __V operator op(const __A &__a, const __V &__b) {                                                          \
    return __doorbell::zip<__V>(__a, __b, [](auto __x, auto __y) { return __x op __y; });                              \
  }                                                                                                                    \
  template <class __V, class __B> requires __doorbell::vector_operands<__V, __B>                                       \
  constexpr __V &operator op##=(__V &__a, const __B &__b) { return __a = __a op __b; }

__DOORBELL_VECTOR_OPERATOR(+)
__DOORBELL_VECTOR_OPERATOR(-)
__DOORBELL_VECTOR_OPERATOR(*)
__DOORBELL_VECTOR_OPERATOR(/)
#undef __DOORBELL_VECTOR_OPERATOR

template <class __V> requires __doorbell::is_vector<__V> constexpr __V operator-(const __V &__v) { return __v * -1; }

// Vector types such as float4, with CUDA's sizes and alignments, and dim3.
#pragma once

namespace __doorbell {
template <class> struct vector_tag;
template <class T> concept is_vector = requires { sizeof(vector_tag<T>); };
} // namespace __doorbell

#define __DOORBELL_MAKE static __host__ __device__ __forceinline__ constexpr

#define __DOORBELL_VECTORS(name, T)                                                                                    \
  struct name##1 { T x; };                                                                                             \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; };                                                                   \
  struct name##3 { T x, y, z; };                                                                                       \
  struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; };                                        \
  template <> struct __doorbell::vector_tag<name##1> {};                                                               \
  template <> struct __doorbell::vector_tag<name##2> {};                                                               \
  template <> struct __doorbell::vector_tag<name##3> {};                                                               \
  template <> struct __doorbell::vector_tag<name##4> {};                                                               \
  __DOORBELL_MAKE name##1 make_##name##1(T x) { return {x}; }                                                          \
  __DOORBELL_MAKE name##2 make_##name##2(T x, T y) { return {x, y}; }                                                  \
  __DOORBELL_MAKE name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }                                          \
  __DOORBELL_MAKE name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }

__DOORBELL_VECTORS(char, signed char)
__DOORBELL_VECTORS(uchar, unsigned char)
__DOORBELL_VECTORS(short, short)
__DOORBELL_VECTORS(ushort, unsigned short)
__DOORBELL_VECTORS(int, int)
__DOORBELL_VECTORS(uint, unsigned)
__DOORBELL_VECTORS(long, long)
__DOORBELL_VECTORS(ulong, unsigned long)
__DOORBELL_VECTORS(longlong, long long)
__DOORBELL_VECTORS(ulonglong, unsigned long long)
__DOORBELL_VECTORS(float, float)
__DOORBELL_VECTORS(double, double)

#undef __DOORBELL_VECTORS
#undef __DOORBELL_MAKE

struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
  constexpr operator uint3() const { return {x, y, z}; }
};

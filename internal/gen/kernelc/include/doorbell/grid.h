// A thread's place in the grid, and what its block does together.
#pragma once

#define __DOORBELL_COORDINATE(name, axis)                                                                              \
  __DOORBELL_INLINE unsigned get_##axis() { return __doorbell::name##_##axis(); }                                      \
  __declspec(property(get = get_##axis)) unsigned axis;

// These are objects rather than macros, so that a local variable may have the same name.
#define __DOORBELL_COORDINATES(name)                                                                                   \
  struct __doorbell_##name {                                                                                           \
    __DOORBELL_COORDINATE(name, x)                                                                                     \
    __DOORBELL_COORDINATE(name, y)                                                                                     \
    __DOORBELL_COORDINATE(name, z)                                                                                     \
    __device__ __forceinline__ operator uint3() const { return {x, y, z}; }                                            \
    __device__ __forceinline__ operator dim3() const { return {x, y, z}; }                                             \
  };                                                                                                                   \
  static constexpr __doorbell_##name name{};

__DOORBELL_COORDINATES(threadIdx)
__DOORBELL_COORDINATES(blockIdx)
__DOORBELL_COORDINATES(blockDim)
__DOORBELL_COORDINATES(gridDim)

#undef __DOORBELL_COORDINATES
#undef __DOORBELL_COORDINATE

__DOORBELL_INLINE int __syncthreads_count(int vote) { return __doorbell::sync_and_count(vote); }
__DOORBELL_INLINE int __syncthreads_or(int vote) { return __doorbell::sync_and_count(vote) != 0; }
__DOORBELL_INLINE int __syncthreads_and(int vote) { return __doorbell::sync_and_count(!vote) == 0; }

typedef long clock_t;
__DOORBELL_INLINE clock_t clock() { return clock64(); }

__DOORBELL_INLINE void __trap() { __builtin_trap(); }

template <class T> __DOORBELL_INLINE T __ldg(const T *p) { return *p; }

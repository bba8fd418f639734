// Other names for the same things, from HIP and from older CUDA.
#pragma once

#define __HIPCC__ 1
#define __CUDACC__ 1
#ifndef __CUDA_ARCH__
// CUDA source tests this to choose its device code, and would otherwise get its host code, or none.
#define __CUDA_ARCH__ 700
#endif

#define __grid_constant__
#define __managed__ __device__
#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];

#define hipThreadIdx_x (threadIdx.x)
#define hipThreadIdx_y (threadIdx.y)
#define hipThreadIdx_z (threadIdx.z)
#define hipBlockIdx_x (blockIdx.x)
#define hipBlockIdx_y (blockIdx.y)
#define hipBlockIdx_z (blockIdx.z)
#define hipBlockDim_x (blockDim.x)
#define hipBlockDim_y (blockDim.y)
#define hipBlockDim_z (blockDim.z)
#define hipGridDim_x (gridDim.x)
#define hipGridDim_y (gridDim.y)
#define hipGridDim_z (gridDim.z)

// Without a mask, the lanes that take part are those that are active.
__DOORBELL_INLINE unsigned long long __ballot(int vote) { return __ballot_sync(__activemask(), vote); }
__DOORBELL_INLINE int __any(int vote) { return __any_sync(__activemask(), vote); }
__DOORBELL_INLINE int __all(int vote) { return __all_sync(__activemask(), vote); }

#define __DOORBELL_UNMASKED(name)                                                                                      \
  template <class T> __DOORBELL_INLINE T name(T value, int operand, int width = warpSize) {                            \
    return name##_sync(__activemask(), value, operand, width);                                                         \
  }
__DOORBELL_UNMASKED(__shfl)
__DOORBELL_UNMASKED(__shfl_up)
__DOORBELL_UNMASKED(__shfl_down)
__DOORBELL_UNMASKED(__shfl_xor)
#undef __DOORBELL_UNMASKED

#define __DOORBELL_EXTREMES(prefix, T)                                                                                 \
  __DOORBELL_INLINE T prefix##min(T a, T b) { return a < b ? a : b; }                                                  \
  __DOORBELL_INLINE T prefix##max(T a, T b) { return a > b ? a : b; }
__DOORBELL_EXTREMES(u, unsigned)
__DOORBELL_EXTREMES(ll, long long)
__DOORBELL_EXTREMES(ull, unsigned long long)
#undef __DOORBELL_EXTREMES

// Hints to a cache, which change no result.
template <class T> __DOORBELL_INLINE T __ldca(const T *p) { return *p; }
template <class T> __DOORBELL_INLINE T __ldcs(const T *p) { return *p; }
template <class T> __DOORBELL_INLINE void __stcs(T *p, __doorbell::same<T> value) { *p = value; }
template <class T> __DOORBELL_INLINE void __stwb(T *p, __doorbell::same<T> value) { *p = value; }

template <class T> __DOORBELL_INLINE T unsafeAtomicAdd(T *p, __doorbell::same<T> value) { return atomicAdd(p, value); }

// For nvcc and hipcc, with C++ names of every kind.
#ifdef __HIP__
#include <hip/hip_runtime.h>
#endif

namespace blas {
__device__ int offset = 7;

template <typename T, int Factor> __global__ void scale(T *out, const T *in, unsigned n) {
  if (threadIdx.x < n) out[threadIdx.x] = Factor * in[threadIdx.x] + offset;
}
template __global__ void scale<float, 2>(float *, const float *, unsigned);
template __global__ void scale<int, 3>(int *, const int *, unsigned);
} // namespace blas

__global__ void store(int *out, char tag, double value) { *out = tag + value; }

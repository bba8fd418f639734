#include "hip/hip_runtime.h"

__device__ static float2 cmul(float2 a, float2 b) { return make_float2(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }

// In-place radix-2 FFT of 2 * blockDim.x points.
extern "C" __global__ void fft(float2* data)
{
    HIP_DYNAMIC_SHARED(float2, s)
    const unsigned n = 2 * blockDim.x, bits = __ffs(n) - 1;

    for (unsigned i = threadIdx.x; i < n; i += blockDim.x) s[__brev(i) >> (32 - bits)] = data[i];
    __syncthreads();

    for (unsigned half = 1; half < n; half *= 2) {
        unsigned k = threadIdx.x % half, i = threadIdx.x / half * 2 * half + k;
        float2 w;
        sincospif(-(float)k / half, &w.y, &w.x);
        float2 a = s[i], b = cmul(w, s[i + half]);
        s[i] = make_float2(a.x + b.x, a.y + b.y);
        s[i + half] = make_float2(a.x - b.x, a.y - b.y);
        __syncthreads();
    }

    for (unsigned i = threadIdx.x; i < n; i += blockDim.x) data[i] = s[i];
}

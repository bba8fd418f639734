#include <cuda_runtime.h>
#include <math.h>

#define GELU_SCALE sqrtf(2.0f / M_PI)

__device__ __forceinline__ float warp_sum(float v) {
#pragma unroll
    for (int mask = 16; mask > 0; mask >>= 1) v += __shfl_xor_sync(0xFFFFFFFFu, v, mask, 32);
    return v;
}

__device__ __forceinline__ float gelu(float x) {
    return 0.5f * x * (1.0f + tanhf(GELU_SCALE * (x + 0.044715f * x * x * x)));
}

// One warp a row, with 128-bit loads. C is a multiple of 4.
__global__ void layernorm_gelu(float* __restrict__ out, const float* __restrict__ inp, int N, int C) {
    int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x & 31;
    if (row >= N) return;
    const float4* x = reinterpret_cast<const float4*>(inp + row * C);

    float sum = 0.0f, sum2 = 0.0f;
    for (int i = lane; i < C / 4; i += 32) {
        float4 v = __ldg(&x[i]);
        sum += v.x + v.y + v.z + v.w;
        sum2 += v.x * v.x + v.y * v.y + v.z * v.z + v.w * v.w;
    }
    float mean = warp_sum(sum) / C;
    float rstd = rsqrtf(warp_sum(sum2) / C - mean * mean + 1e-5f);

    for (int i = lane; i < C / 4; i += 32) {
        float4 v = x[i];
        reinterpret_cast<float4*>(out + row * C)[i] = make_float4(
            gelu((v.x - mean) * rstd), gelu((v.y - mean) * rstd), gelu((v.z - mean) * rstd), gelu((v.w - mean) * rstd));
    }
}

#include <cfloat>
#include <cmath>
#include <cuda_runtime.h>

// One block a row. The online algorithm finds the maximum and the sum in one pass.
__global__ void softmax(const float* x, float* y, int cols) {
    extern __shared__ float smem[];
    float* maxes = smem;
    float* sums = &smem[blockDim.x];
    const int tid = threadIdx.x;
    x += blockIdx.x * cols;
    y += blockIdx.x * cols;

    float m = -FLT_MAX, s = 0.f;
    for (int i = tid; i < cols; i += blockDim.x) {
        float bigger = fmaxf(m, x[i]);
        s = s * expf(m - bigger) + expf(x[i] - bigger);
        m = bigger;
    }
    maxes[tid] = m;
    sums[tid] = s;
    __syncthreads();

    for (int stride = blockDim.x >> 1; stride > 0; stride >>= 1) {
        if (tid < stride) {
            float a = maxes[tid], b = maxes[tid + stride];
            maxes[tid] = max(a, b);
            sums[tid] = sums[tid] * std::exp(a - maxes[tid]) + sums[tid + stride] * std::exp(b - maxes[tid]);
        }
        __syncthreads();
    }

    for (int i = tid; i < cols; i += blockDim.x)
        y[i] = __expf(x[i] - maxes[0]) / sums[0];
}

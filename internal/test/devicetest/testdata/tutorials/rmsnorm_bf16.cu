#include <cuda_bf16.h>

typedef __nv_bfloat16 floatX;

__global__ void rmsnorm(floatX *out, const floatX *in, int hidden) {
  __shared__ float s_sum;
  if (threadIdx.x == 0) s_sum = 0.0f;
  __syncthreads();

  float sum = 0.0f;
  for (int i = threadIdx.x; i < hidden; i += blockDim.x) {
    const float x = (float)in[blockIdx.x * hidden + i];
    sum = fmaf(x, x, sum);
  }
  atomicAdd(&s_sum, sum);
  __syncthreads();

  const float scale = rsqrtf(s_sum / hidden + 1e-6f);
  for (int i = threadIdx.x; i < hidden; i += blockDim.x)
    out[blockIdx.x * hidden + i] = __float2bfloat16(__bfloat162float(in[blockIdx.x * hidden + i]) * scale);
}

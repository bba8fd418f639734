#include <cuda_fp16.h>

// y += A x, with one block a row. cols is even.
__global__ void hgemv(const half *__restrict__ A, const half *__restrict__ x, half *y, int cols)
{
    const half2 *row = reinterpret_cast<const half2 *>(A + blockIdx.x * cols);
    const half2 *vec = reinterpret_cast<const half2 *>(x);

    half2 acc = __float2half2_rn(0.0f);
    for (int i = threadIdx.x; i < cols / 2; i += blockDim.x)
        acc = __hfma2(row[i], vec[i], acc);

    for (int offset = 16; offset > 0; offset >>= 1)
        acc += __shfl_down_sync(0xffffffff, acc, offset);

    if (threadIdx.x % 32 == 0)
        atomicAdd(&y[blockIdx.x], __hadd(__low2half(acc), __high2half(acc)));
}

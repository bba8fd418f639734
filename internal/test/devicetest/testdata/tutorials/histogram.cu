#include <stdio.h>
#include <cuda.h>

#define NUM_BINS 256

__global__ void histogram(const unsigned char *data, long size, unsigned int *bins)
{
    __shared__ unsigned int local[NUM_BINS];
    for (int b = threadIdx.x; b < NUM_BINS; b += blockDim.x)
        local[b] = 0;
    __syncthreads();

    int i = threadIdx.x + blockIdx.x * blockDim.x;
    int stride = blockDim.x * gridDim.x;
    while (i < size) {
        atomicAdd(&local[data[i]], 1);
        i += stride;
    }
    __syncthreads();

    for (int b = threadIdx.x; b < NUM_BINS; b += blockDim.x)
        if (local[b] > 0)
            atomicAdd(&(bins[b]), local[b]);
}

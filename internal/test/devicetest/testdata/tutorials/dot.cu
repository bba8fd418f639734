// A dot product in one launch: the last block to finish adds up the others' results.
__device__ unsigned int retired = 0;

__device__ void warpReduce(volatile float *sdata, unsigned int tid) {
    for (int s = 32; s > 0; s >>= 1) {
        float v = sdata[tid] + sdata[tid + s];
        __syncwarp();
        sdata[tid] = v;
        __syncwarp();
    }
}

__global__ void dotProduct(const float *a, const float *b, volatile float *partial, float *result, unsigned int n) {
    __shared__ float sdata[64];
    __shared__ bool isLast;
    unsigned int tid = threadIdx.x;

    sdata[tid] = 0;
    for (unsigned int i = blockIdx.x * 64 + tid; i < n; i += 64 * gridDim.x) sdata[tid] += a[i] * b[i];
    __syncthreads();
    if (tid < 32) warpReduce(sdata, tid);

    if (tid == 0) {
        partial[blockIdx.x] = sdata[0];
        __threadfence();
        isLast = atomicInc(&retired, gridDim.x - 1) == gridDim.x - 1;
    }
    __syncthreads();

    if (isLast && tid == 0) {
        float total = 0;
        for (int i = 0; i < gridDim.x; i++) total += partial[i];
        *result = total;
    }
}

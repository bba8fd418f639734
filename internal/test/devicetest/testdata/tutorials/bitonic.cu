#include <cstdint>

template <class T> __device__ inline void swap(T &a, T &b) { T t = a; a = b; b = t; }

__global__ void bitonicSort(uint32_t *values)
{
    extern __shared__ uint32_t keys[];
    const uint tid = threadIdx.x;

    keys[tid] = values[tid];
    __syncthreads();

    for (uint k = 2; k <= blockDim.x; k <<= 1) {
        for (uint j = k >> 1; j > 0; j >>= 1) {
            uint partner = tid ^ j;
            bool ascending = (tid & k) == 0;
            if (partner > tid && (keys[tid] > keys[partner]) == ascending)
                swap(keys[tid], keys[partner]);
            __syncthreads();
        }
    }
    values[tid] = keys[tid];
}

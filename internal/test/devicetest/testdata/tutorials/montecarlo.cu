#include <stdint.h>

class Lcg {
public:
    __device__ explicit Lcg(uint64_t seed) : state(seed * 0x9E3779B97F4A7C15ULL) {}
    __device__ float uniform() {
        state = state * 6364136223846793005ULL + 1;
        return (state >> 54) / 1024.0f;
    }

private:
    uint64_t state;
};

__device__ unsigned long long d_hits = 0;

__global__ void estimatePi(int trials)
{
    Lcg rng(blockIdx.x * blockDim.x + threadIdx.x);
    unsigned long long hits = 0;
    for (int i = 0; i < trials; i++) {
        float x = rng.uniform();
        float y = rng.uniform();
        hits += __popc(__ballot_sync(0xffffffff, x * x + y * y <= 1.0f));
    }
    if (threadIdx.x % warpSize == 0) atomicAdd(&d_hits, hits);
}

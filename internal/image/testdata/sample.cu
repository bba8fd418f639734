// One of each thing that an image describes.

struct Pair {
  char tag;
  double value;
};

__device__ volatile int counter = 5;
__device__ volatile int *pointer = &counter;
__device__ float zeros[100];
__constant__ short table[3] = {1, 2, 3};

__attribute__((constructor(300))) __device__ void second() { counter = 3; }
__attribute__((constructor(200))) __device__ void first() { counter = 2; }
__attribute__((destructor)) __device__ void last() { counter = 0; }

extern "C" __global__ void __launch_bounds__(128) mixed(char c, float *out, short s, Pair pair, long n) {
  __shared__ float tile[16];
  tile[threadIdx.x] = c + s + n;
  __syncthreads();
  out[blockDim.x] = tile[pair.tag];
}

__global__ void mangled() {}

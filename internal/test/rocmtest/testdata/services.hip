// Kernels that call the host, for Load.
#include <hip/hip_runtime.h>

#include <cassert>

__device__ int thread() { return blockIdx.x * blockDim.x + threadIdx.x; }

extern "C" __global__ void mixed(const char *text, int n, int *length) {
  *length = printf("%d %5.2f|%-7s|%.3s|%lld %c %*d %p %%\n", -n, 2.5f, text, "abcdef", 1ll << 40, 'z', 4, n, nullptr);
}

extern "C" __global__ void count(int calls) {
  for (int i = 0; i < calls; i++) {
    if (thread() % 3 != 1) printf("%d %d, in a format that takes more than one part of a message\n", thread(), i);
  }
}

// Each thread fills a block of its own size with its number.
extern "C" __global__ void allocate(int **blocks, int words) {
  int *p = blocks[thread()] = new int[words + thread() % 5 * 16];
  for (int i = 0; i < words; i++) p[i] = thread();
}

// Each checks and frees another's.
extern "C" __global__ void release(int **blocks, int words, int *wrong) {
  int other = gridDim.x * blockDim.x - 1 - thread();
  for (int i = 0; i < words; i++) {
    if (blocks[other][i] != other) atomicAdd(wrong, 1);
  }
  delete[] blocks[other];
}

extern "C" __global__ void churn(int rounds, int *wrong) {
  for (int i = 0; i < rounds; i++) {
    volatile int *p = (int *)malloc(2048);
    *p = thread() + i;
    if (*p != thread() + i) atomicAdd(wrong, 1);
    free((void *)p);
  }
}

extern "C" __global__ void take(size_t size, void **block) { *block = malloc(size); }
extern "C" __global__ void give(void **block) { free(*block); }

extern "C" __global__ void check(int limit) { assert(thread() < limit); }

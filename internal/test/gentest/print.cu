#include <assert.h>
#include <stdio.h>

__device__ int announce;

__attribute__((constructor)) __device__ void start() { printf("constructed\n"); }
__attribute__((destructor)) __device__ void stop() {
  if (announce) printf("destroyed\n");
}

__global__ void mixed(const char *text, int n, float x) {
  char local[] = {'a', 'b', 'c'};
  printf("%d %5.2f|%-8s|%.*s|%lu %c %hhd %p %s %%\n", n, x, text, 3, local, 1ul << 40, 'z', (char)-3, (char *)16,
         (char *)nullptr);
}

__global__ void count(int lines) {
  int id = blockIdx.x * blockDim.x + threadIdx.x;
  for (int i = 0; i < lines; i++) {
    printf("%d %d %s\n", id, i, id % 3 ? "short" : "a string that is too long for one slot of the ring to hold");
  }
}

__global__ void say(const char *text) { printf("%s\n", text); }

__global__ void wait(long *gate) {
  printf("waiting\n");
  while (__atomic_load_n(gate, __ATOMIC_ACQUIRE) == 0) __nanosleep(1000);
}

__global__ void check(int n) { assert(threadIdx.x != n); }

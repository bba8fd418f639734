// Inline assembly that loads and does not wait. Usage: waits global|shared [fixed]. The test knows the line numbers.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstring>

template <bool fixed> __global__ void fromGlobal(int *data) {
  int *mine = data + threadIdx.x;
  int v;
  asm volatile("global_load_dword %0, %1, off" : "=v"(v) : "v"(mine) : "memory");
  if (fixed) asm volatile("s_waitcnt vmcnt(0)" : "+v"(v));
  atomicAdd(data + 32, v);
}

template <bool fixed> __global__ void fromShared(int *data) {
  __shared__ int tile[32];
  tile[threadIdx.x] = data[threadIdx.x];
  __syncthreads();
  int v;
  unsigned address = (unsigned)(size_t)&tile[31 - threadIdx.x];
  asm volatile("ds_read_b32 %0, %1" : "=v"(v) : "v"(address) : "memory");
  if (fixed) asm volatile("s_waitcnt lgkmcnt(0)" : "+v"(v));
  atomicAdd(data + 32, v);
}

int main(int argc, char **argv) {
  if (argc < 2) return 2;
  int host[33] = {}, *data;
  for (int i = 0; i < 32; i++) host[i] = i;
  if (hipMalloc(&data, sizeof host) != hipSuccess) return 1;
  if (hipMemcpy(data, host, sizeof host, hipMemcpyHostToDevice) != hipSuccess) return 1;
  void (*kernels[2][2])(int *) = {{fromGlobal<false>, fromGlobal<true>}, {fromShared<false>, fromShared<true>}};
  kernels[!std::strcmp(argv[1], "shared")][argc > 2]<<<1, 32>>>(data);
  if (hipMemcpy(host, data, sizeof host, hipMemcpyDeviceToHost) != hipSuccess || host[32] != 31 * 16) return 1;
  std::puts("PASS");
}

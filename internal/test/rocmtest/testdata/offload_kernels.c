// The kernels and globals of offload.cpp.
#include <gpuintrin.h>

[[gnu::visibility("protected")]] unsigned factor = 3;
[[gnu::visibility("protected")]] unsigned launches;

__gpu_kernel void step(unsigned *values, unsigned n, unsigned addend) {
  unsigned i = __gpu_block_id(0) * __gpu_num_threads(0) + __gpu_thread_id(0);
  if (i < n) values[i] = values[i] * factor + addend;
  if (i == 0) __atomic_fetch_add(&launches, 1, __ATOMIC_RELAXED);
}

__gpu_kernel void await_flag(int *flag) {
  while (!__atomic_load_n(flag, __ATOMIC_ACQUIRE)) __builtin_amdgcn_s_sleep(8);
}

// Work that only newer cards get.
#include <cuda_bf16.h>

__global__ void always(int *out) {
  out[0] = 1;
#if __CUDA_ARCH__ >= 900
  out[1] = 2;
#endif
}

#if __CUDA_ARCH__ >= 800
__constant__ float gain;
__global__ void amplify(__nv_bfloat16 *x) { *x = float(*x) * gain; }
#endif

#if defined(__NVPTX__) && __CUDA_ARCH__ >= 800
// This hint is newer than the oldest PTX for sm_80.
__global__ void prefetching(int *p) { asm volatile("ld.global.L2::128B.u32 %0, [%1];" : "=r"(p[1]) : "l"(p)); }
#endif

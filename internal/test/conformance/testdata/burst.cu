// Steps of a sum, as in kernels.cu, that differ in what a device must set up to launch them.

typedef unsigned u32;
typedef unsigned long long u64;

#define KERNEL extern "C" __global__ void

static __device__ void step(u64 *sum, u32 x) { *sum = *sum * 31 + x; }

template <int N> struct Words {
  u32 at[N];
};

KERNEL step_wide(u64 *sum, Words<126> w) { step(sum, w.at[0] ^ w.at[125]); }
KERNEL step_wider(u64 *sum, Words<1000> w) { step(sum, w.at[0] ^ w.at[999]); }

// Only the last work-item of the grid acts.
KERNEL step_grid(u64 *sum, u32 x) {
  if (threadIdx.x == blockDim.x - 1 && threadIdx.y == blockDim.y - 1 && blockIdx.x == gridDim.x - 1 &&
      blockIdx.z == gridDim.z - 1)
    step(sum, x + blockDim.x + 3 * blockDim.y + 5 * gridDim.x + 7 * gridDim.z);
}

KERNEL step_shared(u64 *sum, u32 x, u32 last) {
  extern __shared__ volatile u32 words[];
  words[last] = x;
  step(sum, words[last]);
}

KERNEL step_frame(u64 *sum, u32 x) {
  volatile u32 frame[600];
  frame[x % 600] = x;
  step(sum, frame[x % 600]);
}

// The kernels that both sides run. works.go computes what they should.

typedef unsigned u32;
typedef unsigned long long u64;

#define KERNEL extern "C" __global__ void

static __device__ u64 item() { return (u64)blockIdx.x * blockDim.x + threadIdx.x; }
static __device__ u64 items() { return (u64)gridDim.x * blockDim.x; }

// Small kernels whose result depends on every launch, on its grid and arguments, and on their order.

KERNEL step(u64 *sum, u32 x) {
  if (item() == 0)
    *sum = *sum * 31 + x + items();
}

KERNEL mix(u64 *sum, u32 x, u32 y) {
  if (item() == 0)
    *sum = (*sum ^ x) * 33 + y + items();
}

KERNEL fold(u32 x, u64 *sum, u64 z) {
  if (item() == 0)
    *sum = (*sum + z) * 35 + x + items();
}

// Lasts for as long whichever compiler built it.
KERNEL linger(u64 *sum, u64 cycles) {
  for (long long start = clock64(); (u64)(clock64() - start) < cycles;) {
  }
  *sum = *sum * 31 + 1;
}

KERNEL increment(u64 *words) { words[item()]++; }

// These two stand at the GPU's end of a copy.

KERNEL generate(u64 *words, u64 n, u64 seed) {
  for (u64 i = item(); i < n; i += items())
    words[i] = (i + seed) * 0x9e3779b97f4a7c15;
}

KERNEL digest(u64 *sum, const u64 *words, u64 n) {
  u64 part = 0;
  for (u64 i = item(); i < n; i += items())
    part += words[i] * (2 * i + 1);
  atomicAdd(sum, part);
}

// The kernels of the stress tests. Most count their run in a word of the host's, so that it can tell which ran.

typedef unsigned u32;
typedef long long i64;

#define KERNEL extern "C" __global__ void

extern "C" {
__device__ u32 factor;    // zero until the constructor has run
__device__ u32 *farewell; // set by the host
}

__attribute__((constructor)) __device__ void construct() { factor = 31; }

__attribute__((destructor)) __device__ void destruct() {
  if (farewell)
    ++*farewell;
}

// The result depends on every earlier step and on their order.
KERNEL mix(u32 *runs, u32 *dst, const u32 *src, u32 n, u32 x) {
  u32 i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i == 0)
    ++*runs;
  if (i < n)
    dst[i] = dst[i] * factor + src[i] + x;
}

KERNEL count(u32 *runs) { ++*runs; }

KERNEL gate(u32 *runs, const u32 *open) {
  while (__atomic_load_n(open, __ATOMIC_ACQUIRE) == 0)
    __nanosleep(100);
  ++*runs;
}

KERNEL set_signal(u32 *runs, i64 *signal, i64 value) {
  ++*runs;
  __atomic_store_n(signal, value, __ATOMIC_RELEASE);
}

// Says that it has started, and ends only if the host lets it.
KERNEL reside(i64 *started, const u32 *leave) {
  __atomic_store_n(started, 1ll, __ATOMIC_RELEASE);
  while (__atomic_load_n(leave, __ATOMIC_ACQUIRE) == 0) {
  }
}

KERNEL trap() { __trap(); }

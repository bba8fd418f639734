// Kernels that do work between the two halves of a barrier, in the manner of races.cu.

#define ARGUMENTS int *data, int *flags, int *out, int *fresh
#define CORRECT(name) extern "C" __global__ void name(ARGUMENTS)
#define TWINS(name)                                                    \
  template <bool fixed> static __device__ inline void name(ARGUMENTS); \
  CORRECT(name##Faulty) { name<false>(data, flags, out, fresh); }      \
  CORRECT(name##Fixed) { name<true>(data, flags, out, fresh); }        \
  template <bool fixed> static __device__ inline void name(ARGUMENTS)

#define T ((int)threadIdx.x)
#define I ((int)blockIdx.x * 256 + T)

static __device__ inline void signalIf(bool wanted) {
  if (wanted) asm volatile("s_wait_storecnt_dscnt 0\n s_barrier_signal -1" ::: "memory");
}

static __device__ inline void waitIf(bool wanted) {
  if (wanted) asm volatile("s_barrier_wait -1\n global_inv scope:SCOPE_SE" ::: "memory");
}

template <bool early, bool late> static __device__ inline int exchange(int *tile, int v) {
  tile[T] = -1;
  __syncthreads();
  signalIf(early);
  tile[T] = v;
  signalIf(!early);
  waitIf(!late);
  v = tile[255 - T];
  waitIf(late);
  return v;
}

TWINS(earlySignal) {
  __shared__ int tile[256];
  out[I] = exchange<!fixed, false>(tile, data[I]);
}

TWINS(lateWait) {
  __shared__ int tile[256];
  out[I] = exchange<false, !fixed>(tile, data[I]);
}

TWINS(earlySignalInMemory) { out[I] = exchange<!fixed, false>(flags + I - T, data[I]); }
TWINS(lateWaitInMemory) { out[I] = exchange<false, !fixed>(flags + I - T, data[I]); }

// Each round reads the tile of the round before between its signal and its wait. That takes three tiles.
TWINS(pipeline) {
  __shared__ int tiles[3][256];
  const int count = fixed ? 3 : 2;
  int sum = 0;
#pragma nounroll
  for (int round = 0; round < 6; round++) {
    tiles[round % count][T] = data[I] + round;
    signalIf(true);
    if (round > 0) sum += tiles[(round - 1) % count][(T + 64) % 256];
    waitIf(true);
  }
  out[I] = sum;
}

// The first wave waits, before its s_barrier_wait, for a flag that the last sets after its own.
CORRECT(flagBeforeWait) {
  __shared__ int tile[256], flag, message;
  if (T == 0) flag = 0;
  __syncthreads();
  tile[T] = data[I];
  signalIf(true);
  int v = 0;
  if (T == 0) {
    while (!__hip_atomic_load(&flag, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_WORKGROUP)) {}
    v = message + tile[100];
  }
  waitIf(true);
  if (T == 255) {
    message = tile[1];
    __hip_atomic_store(&flag, 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_WORKGROUP);
  }
  out[I] = v + tile[255 - T];
}

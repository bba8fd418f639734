// Kernels that race or read what nothing wrote, each with a corrected twin, and correct ones that look like races.
// All run as 8 groups of 256. data holds its indices, flags and out hold zeros, and nothing has written fresh.

#define ARGUMENTS int *data, int *flags, int *out, int *fresh
#define CORRECT(name) extern "C" __global__ void name(ARGUMENTS)
#define TWINS(name)                                                       \
  template <bool fixed> static __device__ inline void name(ARGUMENTS);    \
  CORRECT(name##Faulty) { name<false>(data, flags, out, fresh); }         \
  CORRECT(name##Fixed) { name<true>(data, flags, out, fresh); }           \
  template <bool fixed> static __device__ inline void name(ARGUMENTS)

#define T ((int)threadIdx.x)
#define G ((int)blockIdx.x)
#define I (G * 256 + T)

// It keeps the compiler from moving accesses, and orders nothing.
static __device__ inline void opaque() { asm volatile("" ::: "memory"); }

static __device__ inline void barrierIf(bool wanted) {
  if (wanted) __syncthreads();
  opaque();
}

static __device__ inline int poll(int *flag) { return __hip_atomic_load(flag, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT); }

static __device__ inline void raise(int *flag, int value) {
  __hip_atomic_store(flag, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

// Shared memory.

TWINS(reverse) {
  __shared__ int tile[256];
  tile[T] = -1;
  __syncthreads();
  tile[T] = data[I];
  barrierIf(fixed);
  out[I] = tile[255 - T];
}

TWINS(reuseTile) {
  __shared__ int tile[256];
  int sum = 0;
  for (int round = 0; round < 3; round++) {
    tile[T] = data[I] + round;
    __syncthreads();
    sum += tile[(T + 64) % 256];
    barrierIf(fixed);
  }
  out[I] = sum;
}

TWINS(readHistogram) {
  __shared__ int bins[256];
  bins[T] = 0;
  __syncthreads();
  atomicAdd(&bins[data[I] * 7 % 256], 1);
  barrierIf(fixed);
  out[I] = bins[T];
}

TWINS(clearHistogram) {
  __shared__ int bins[256];
  bins[T] = -1;
  __syncthreads();
  bins[T] = 0;
  barrierIf(fixed);
  atomicAdd(&bins[data[I] * 7 % 256], 1);
  __syncthreads();
  out[I] = bins[T];
}

TWINS(sharedCounter) {
  __shared__ int count;
  if (T == 0) count = 0;
  __syncthreads();
  if (fixed) atomicAdd(&count, 1); else count += 1;
  __syncthreads();
  out[I] = count;
}

// Global memory.

TWINS(smoothInPlace) { (fixed ? out : data)[I] = data[I] + data[(I + 256) % 2048] + 1; }

TWINS(lostUpdate) {
  if (T != 0) return;
  if (fixed) atomicAdd(out, 1); else *out += 1;
}

TWINS(lastWriter) {
  if (T == 0) *out = fixed ? 1 : G + 1;
}

TWINS(acrossWaves) {
  out[I] = data[I] + 1;
  barrierIf(fixed);
  data[I] = out[G * 256 + 255 - T] + 7;
}

TWINS(neighbouringBytes) {
  if (T == 0) ((char *)out)[fixed ? G : G / 2] = G + 1;
}

TWINS(handOver) {
  if (T != 0 || G > 1) return;
  if (G == 0) {
    out[0] = 42;
    if (fixed) __threadfence();
    opaque();
    raise(flags, 1);
  } else {
    while (!poll(flags)) {}
    __threadfence();
    out[1] = out[0];
  }
}

TWINS(flagTooEarly) {
  if (T != 0 || G > 1) return;
  if (G == 0) {
    if (fixed) out[0] = 42;
    __threadfence();
    raise(flags, 1);
    opaque();
    if (!fixed) out[0] = 42;
  } else {
    while (!poll(flags)) {}
    __threadfence();
    out[1] = out[0];
  }
}

TWINS(lastGroupSums) {
  __shared__ bool last;
  if (T == 0) {
    out[G] = G + 1;
    if (fixed) __threadfence();
    opaque();
    last = atomicAdd(flags, 1) == 7;
  }
  __syncthreads();
  if (last && T < 8) data[T] = out[T];
}

// Memory that nothing wrote.

TWINS(readFresh) { out[I] = (fixed ? data : fresh)[I]; }

TWINS(accumulate) {
  if (fixed) fresh[I] = 0;
  opaque();
  atomicAdd(&fresh[I], data[I]);
}

TWINS(shortTile) {
  __shared__ int tile[256];
  if (T < (fixed ? 256 : 255)) tile[T] = data[I];
  __syncthreads();
  int sum = 0;
  for (int k = 0; k < 256; k++) sum += tile[k];
  out[I] = sum;
}

// Correct as they are.

CORRECT(waveSynchronous) {
  __shared__ int tile[256];
  volatile int *t = tile;
  t[T] = data[I];
  for (int step = 16; step > 0; step /= 2)
    if (T % 32 < step) t[T] += t[T + step];
  out[I] = t[T / 32 * 32];
}

CORRECT(oneValue) {
  __shared__ int found;
  found = 1;
  fresh[0] = 5;
  opaque();
  out[I] = found + fresh[0];
}

CORRECT(lookBack) {
  __shared__ int before;
  if (T == 0) {
    int group = atomicAdd(&flags[100], 1), sum = 0;
    out[group] = group + 1;
    __threadfence();
    raise(&flags[group], 1);
    for (int other = group - 1; other >= 0; other--) {
      while (!poll(&flags[other])) {}
      __threadfence();
      sum += out[other];
    }
    before = sum;
  }
  __syncthreads();
  data[I] += before;
}

CORRECT(spinLock) {
  if (T % 64 != 0) return;
  while (atomicCAS(flags, 0, 1) != 0) {}
  __threadfence();
  out[0] += I;
  __threadfence();
  if (G % 2) atomicExch(flags, 0); else raise(flags, 0);
}

CORRECT(gridBarrier) {
  for (int round = 1; round <= 3; round++) {
    int *from = round % 2 ? data : out, *to = round % 2 ? out : data;
    to[I] = from[(I + 300) % 2048] + 1;
    __syncthreads();
    if (T == 0) {
      __hip_atomic_fetch_add(flags, 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_AGENT);
      while (__hip_atomic_load(flags, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_AGENT) < 8 * round) {}
    }
    __syncthreads();
  }
}

CORRECT(flagsInShared) {
  __shared__ struct {
    int values[32];
    volatile int ready[32];
  } box;
  if (T < 32) box.ready[T] = 0;
  __syncthreads();
  if (T / 32 == 4) {
    box.values[T % 32] = data[I];
    __threadfence_block();
    box.ready[T % 32] = 1;
  }
  if (T < 32) {
    while (box.ready[T] == 0) {}
    __threadfence_block();
    out[I] = box.values[T];
  }
}

CORRECT(flagInShared) {
  __shared__ int value;
  __shared__ volatile int ready;
  if (T == 0) ready = 0;
  __syncthreads();
  if (T == 128) {
    value = data[I];
    data[I] = -1;
    __threadfence_block();
    ready = 1;
  }
  if (T == 0) {
    while (!ready) {}
    __threadfence_block();
    out[G] = value + data[I + 128];
  }
}

CORRECT(mixedAtomics) {
  if (data[I] > out[0]) atomicMax(&out[0], data[I]);
  atomicAdd((float *)&out[1], 1.0f);
  atomicOr(&out[2], 1 << T % 32);
  fresh[atomicAdd(&out[3], 1)] = I;
}

struct Padded {
  char tag;
  double value;
};

CORRECT(copyPadding) {
  __shared__ Padded tile[256];
  tile[T].tag = 1;
  tile[T].value = T;
  __syncthreads();
  if (G == 0) __builtin_memcpy((Padded *)out + T, &tile[255 - T], sizeof(Padded));
}

// For races between queues.

extern "C" __global__ void produce(int *to, int first, int step, int value) { to[first + I * step] = value; }

extern "C" __global__ void consume(const int *from, int *to) { to[I] = from[I] + 1; }

extern "C" __global__ void count(int *total) { atomicAdd(total, 1); }

extern "C" __global__ void produceAndRaise(int *to, int *flag) {
  to[T] = T + 1;
  __threadfence_system();
  __syncthreads();
  if (T == 0) __hip_atomic_store(flag, 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM);
}

extern "C" __global__ void awaitAndConsume(const int *from, int *to, int *flag) {
  while (!__hip_atomic_load(flag, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM)) {}
  to[T] = from[T] + 1;
}

// It passes a flag on, and stays until it is told to end.
extern "C" __global__ void relay(int *from, int *to, int *end) {
  while (!__hip_atomic_load(from, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM)) {}
  __hip_atomic_store(to, 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM);
  while (!__hip_atomic_load(end, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM)) {}
}

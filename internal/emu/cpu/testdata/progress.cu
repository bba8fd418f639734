// Kernels that finish only if the scheduler is fair to what they wait for.

// Each wave waits for the one after it, with no barrier and no sleep.
extern "C" __global__ void wait_for_waves(unsigned *order) {
  __shared__ volatile unsigned turn;
  unsigned wave = threadIdx.x / 32, waves = blockDim.x / 32;
  if (threadIdx.x == 0) turn = waves - 1;
  __syncthreads();
  while (turn != wave) {}
  if (threadIdx.x % 32 == 0) {
    order[atomicAdd(order, 1) + 1] = wave;
    turn = wave - 1;
  }
  __syncthreads();
  if (threadIdx.x == 0) order[0] += 100 * (turn == ~0u);
}

// No group goes on until all have started.
extern "C" __global__ void wait_for_groups(unsigned *arrived) {
  if (threadIdx.x == 0) {
    atomicAdd(arrived, 1);
    while (__atomic_load_n(arrived, __ATOMIC_ACQUIRE) < gridDim.x) {}
  }
  __syncthreads();
  atomicAdd(arrived + 1, 1);
}

// Each group waits for the one before it, as a scan does.
extern "C" __global__ void look_back(unsigned *sums) {
  unsigned before = 0;
  if (blockIdx.x > 0) {
    while ((before = __atomic_load_n(sums + blockIdx.x - 1, __ATOMIC_ACQUIRE)) == 0) __nanosleep(100);
  }
  __atomic_store_n(sums + blockIdx.x, before + 1, __ATOMIC_RELEASE);
}

__device__ __attribute__((noinline)) long long peek(long long *word) { return __atomic_load_n(word, __ATOMIC_ACQUIRE); }
__device__ long long (*volatile peeker)(long long *) = peek;

// It says that it has started, then spins until told to stop: in a plain loop, or through an indirect call.
extern "C" __global__ void spin(long long *signal, bool calling) {
  __atomic_store_n(signal, 1, __ATOMIC_RELEASE);
  if (calling) {
    while (peeker(signal) != 2) {}
  } else {
    while (__atomic_load_n(signal, __ATOMIC_ACQUIRE) != 2) {}
  }
}

extern "C" __global__ void overrun_shared(unsigned *out, unsigned index) {
  __shared__ volatile unsigned words[8];
  words[index] = 1;
  *out = words[0];
}

extern "C" __global__ void overrun_private(unsigned *out, unsigned index) {
  volatile unsigned words[8] = {};
  words[index] = 1;
  *out = words[0];
}

extern "C" __global__ void call_nowhere(unsigned *out, unsigned) { ((void (*)())out)(); }

// The groups meet at the hardware's barrier, twice, and then pass a token round through a semaphore.
extern "C" __global__ void prepare_wave_sync(unsigned *, unsigned groups) {
  __builtin_amdgcn_ds_gws_init(groups - 1, 3);
  __builtin_amdgcn_ds_gws_init(1, 4);
}

extern "C" __global__ void wave_sync(volatile unsigned *words) {
  for (unsigned round = 1; round <= 2; round++) {
    atomicAdd((unsigned *)words + round, 1);
    __builtin_amdgcn_ds_gws_barrier(gridDim.x - 1, 3);
    if (words[round] != gridDim.x) words[3] = 1;
  }
  __builtin_amdgcn_ds_gws_sema_p(4);
  unsigned count = words[0];
  for (int i = 0; i < 100; i++) __builtin_amdgcn_s_sleep(1);
  words[0] = count + 1;
  __builtin_amdgcn_ds_gws_sema_v(4);
}

// Compilers do these through the whole word, though the buffer may end inside it.
extern "C" __global__ void narrow_atomics(unsigned char *bytes) {
  __atomic_fetch_add((unsigned short *)(bytes + 4), 3, __ATOMIC_RELAXED);
  __atomic_fetch_or(bytes + 6, 1 << threadIdx.x, __ATOMIC_RELAXED);
}

extern "C" __global__ void wide_atomic(unsigned char *bytes) { atomicAdd((unsigned *)(bytes + 4), 1 << 24); }
extern "C" __global__ void wide_load(unsigned char *bytes) { bytes[0] = ((unsigned *)bytes)[1 + threadIdx.x] >> 3; }

// As look_back, but the groups take their places in the order that they start, as rocPRIM's do.
extern "C" __global__ void look_back_by_ticket(unsigned *sums) {
  unsigned place = atomicAdd(sums + gridDim.x, 1), before = 0;
  while (place > 0 && (before = __atomic_load_n(sums + place - 1, __ATOMIC_ACQUIRE)) == 0) {}
  __atomic_store_n(sums + place, before + 1, __ATOMIC_RELEASE);
}

// All groups meet again and again.
extern "C" __global__ void meet(unsigned *arrived, unsigned rounds) {
  for (unsigned round = 1; round <= rounds; round++) {
    atomicAdd(arrived, 1);
    while (__atomic_load_n(arrived, __ATOMIC_ACQUIRE) < round * gridDim.x) {}
  }
}

// The first thread replaces a value that all have just read, with no barrier between. A card's waves have all read it by
// the time that the load from global memory comes back.
extern "C" __global__ void overwrite_broadcast(unsigned *sums, const volatile unsigned *zero, unsigned rounds) {
  __shared__ unsigned round;
  if (threadIdx.x == 0) round = 1;
  unsigned sum = 0;
  for (;;) {
    __syncthreads();
#pragma nounroll
    for (unsigned i = *zero; i < 2; i++) sum += zero[i]; // A time slice can end here.
    unsigned seen = round;
    if (sum += seen, seen >= rounds) break;
    if (threadIdx.x == 0) round = seen + 1 + *zero;
  }
  sums[threadIdx.x] = sum;
}

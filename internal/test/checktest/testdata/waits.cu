// Kernels that use a register before its load has been waited for, each with a corrected twin, and correct ones that
// look as if they did. All run as 2 groups of 128. data holds its indices, and each work-item puts its own in out.

#define ARGUMENTS const int *data, int *out, int yes, int alsoYes
#define CORRECT(name) extern "C" __global__ void name(ARGUMENTS)
#define TWINS(name)                                                    \
  template <bool fixed> static __device__ inline void name(ARGUMENTS); \
  CORRECT(name##Faulty) { name<false>(data, out, yes, alsoYes); }      \
  CORRECT(name##Fixed) { name<true>(data, out, yes, alsoYes); }        \
  template <bool fixed> static __device__ inline void name(ARGUMENTS)

#define I ((int)(blockIdx.x * 128 + threadIdx.x))
#define LOAD(v, address) asm volatile("global_load_dword %0, %1, off" : "=v"(v) : "v"(address) : "memory")
#define WAIT(wait, v) asm volatile(wait : "+v"(v))
#ifdef __GFX12__
#define VECTOR(n) "s_wait_loadcnt " #n "\n"
#define SHARED(n) "s_wait_dscnt " #n "\n"
#define SCALAR(n) "s_wait_kmcnt " #n "\n"
#else
#define VECTOR(n) "s_waitcnt vmcnt(" #n ")\n"
#define SHARED(n) "s_waitcnt lgkmcnt(" #n ")\n"
#define SCALAR SHARED
#endif

TWINS(noWait) {
  int v;
  LOAD(v, data + I);
  if (fixed) WAIT(VECTOR(0), v);
  atomicExch(out + I, v);
}

TWINS(countTooHigh) {
  int first, second, third, v;
  asm volatile("global_load_dword %0, %4, off\n global_load_dword %1, %4, off\n global_load_dword %2, %4, off\n"
               VECTOR(%5) "v_mov_b32 %3, %1\n" VECTOR(0)
               : "=&v"(first), "=&v"(second), "=&v"(third), "=&v"(v) : "v"(data + I), "n"(fixed ? 1 : 2));
  out[I] = v;
}

TWINS(scalarsOutOfOrder) {
  int first, second, zero;
  asm volatile("s_load_dword %0, %3, 0\n s_load_dword %1, %3, 4\n"
               SCALAR(%4) "s_mov_b32 %2, %0\n" SCALAR(0)
               : "=&s"(first), "=&s"(second), "=&s"(zero) : "s"(data), "n"(fixed ? 0 : 1));
  out[I] = I + zero;
}

TWINS(wrongCounter) {
  int v, *mine = out + I;
  asm volatile("ds_bpermute_b32 %0, %1, %2" : "=v"(v) : "v"(4 * threadIdx.x), "v"(I), "v"(mine));
  if (fixed) WAIT(SHARED(0), v);
  else WAIT(VECTOR(0), v);
  *mine = v;
}

TWINS(roundTheLoop) {
  int next = 0, v;
#pragma nounroll
  for (int round = 0; round <= yes; round++) {
    if (fixed) WAIT(VECTOR(0), next);
    asm volatile("v_mov_b32 %0, %1\n global_load_dword %1, %2, off" : "=&v"(v), "+v"(next) : "v"(data + I));
  }
  WAIT(VECTOR(0), next);
  out[I] = v;
}

TWINS(oneWorkItem) {
  int v = I;
  if (I == 128 + 70) asm volatile("global_load_dword %0, %1, off" : "+v"(v) : "v"(data + I));
  if (fixed) WAIT(VECTOR(0), v);
  out[I] = v;
}

template <bool fixed> static __device__ __attribute__((noinline)) int fetch(const int *address) {
  int v;
  LOAD(v, address);
  if (fixed) WAIT(VECTOR(0), v);
  return v + 1;
}

TWINS(inFunction) { out[I] = fetch<fixed>(data + I) - 1; }

TWINS(flatFromShared) {
  __shared__ int tile[128];
  tile[threadIdx.x] = I;
  int v;
  const int *address = threadIdx.x == 5 && !fixed ? tile + threadIdx.x : data + I;
  asm volatile("flat_load_dword %0, %1\n" VECTOR(0) : "=v"(v) : "v"(address) : "memory");
  asm volatile("v_mov_b32 %0, %0" : "+v"(v));
  out[I] = v;
}

// A path leads from the load past the wait, but no wave takes it.
CORRECT(sameCondition) {
  int v = I;
  if (yes) asm volatile("global_load_dword %0, %1, off" : "+v"(v) : "v"(data + I));
  if (alsoYes) WAIT(VECTOR(0), v);
  out[I] = v;
}

CORRECT(otherLanes) {
  int v = I;
  if (I % 2 == 0) asm volatile("global_load_dword %0, %1, off" : "+v"(v) : "v"(data + I));
  if (I % 2 == yes) asm volatile("v_mov_b32 %0, %0" : "+v"(v));
  WAIT(VECTOR(0), v);
  out[I] = v;
}

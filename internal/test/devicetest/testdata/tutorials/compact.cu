// Warp-aggregated atomics: one lane reserves room for all the active ones.
__device__ int atomicAggInc(int *counter) {
  unsigned int active = __activemask();
  int leader = __ffs(active) - 1;
  unsigned int rank = __popc(active & ((1u << (threadIdx.x & 31)) - 1));
  int base;
  if (rank == 0) base = atomicAdd(counter, __popc(active));
  return __shfl_sync(active, base, leader) + rank;
}

struct IsPositive {
  __device__ bool operator()(int x) const { return x > 0; }
};

template <typename Predicate> __device__ void copyIf(int *dst, int *count, const int *src, int n, Predicate keep) {
  int i = threadIdx.x + blockIdx.x * blockDim.x;
  if (i < n && keep(src[i])) dst[atomicAggInc(count)] = src[i];
}

__global__ void keepPositive(int *dst, int *count, const int *src, int n) { copyIf(dst, count, src, n, IsPositive()); }

// The cooperative groups that need no special launch: a block, a tile of a warp, and the active lanes of a warp.
#pragma once

#pragma push_macro("T") // programs often define it
#undef T

namespace cooperative_groups {

#define __DOORBELL_MEMBER __device__ __forceinline__

struct thread_block {
  static __DOORBELL_MEMBER void sync() { __syncthreads(); }
  static __DOORBELL_MEMBER unsigned size() { return blockDim.x * blockDim.y * blockDim.z; }
  static __DOORBELL_MEMBER unsigned num_threads() { return size(); }
  static __DOORBELL_MEMBER unsigned thread_rank() {
    return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  }
  static __DOORBELL_MEMBER dim3 group_index() { return blockIdx; }
  static __DOORBELL_MEMBER dim3 thread_index() { return threadIdx; }
  static __DOORBELL_MEMBER dim3 group_dim() { return blockDim; }
  static __DOORBELL_MEMBER dim3 dim_threads() { return blockDim; }
};

struct grid_group {
  static __DOORBELL_MEMBER unsigned long long num_blocks() { return 1ull * gridDim.x * gridDim.y * gridDim.z; }
  static __DOORBELL_MEMBER unsigned long long size() { return num_blocks() * thread_block::size(); }
  static __DOORBELL_MEMBER unsigned long long num_threads() { return size(); }
  static __DOORBELL_MEMBER unsigned long long block_rank() {
    return (1ull * blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  }
  static __DOORBELL_MEMBER unsigned long long thread_rank() {
    return block_rank() * thread_block::size() + thread_block::thread_rank();
  }
  static __device__ void sync() __attribute__((unavailable("there is no cooperative launch: use two kernels")));
};

template <unsigned n, class Parent = void> struct thread_block_tile {
  static_assert(n >= 1 && n <= 32 && (n & (n - 1)) == 0, "a tile has 1, 2, 4, 8, 16 or 32 threads");
  unsigned parent_rank, parent_size;

  __DOORBELL_MEMBER thread_block_tile(unsigned rank, unsigned size) : parent_rank(rank), parent_size(size) {}
  template <class Outer>
  __DOORBELL_MEMBER thread_block_tile(const thread_block_tile<n, Outer> &t)
      : thread_block_tile(t.parent_rank, t.parent_size) {}

  static constexpr unsigned size() { return n; }
  static constexpr unsigned num_threads() { return n; }
  static __DOORBELL_MEMBER unsigned thread_rank() { return __lane_id() & (n - 1); }
  static __DOORBELL_MEMBER unsigned first_lane() { return __lane_id() & -n; }
  static __DOORBELL_MEMBER unsigned mask() { return ~0u >> (32 - n) << first_lane(); }
  __DOORBELL_MEMBER unsigned meta_group_rank() const { return parent_rank / n; }
  __DOORBELL_MEMBER unsigned meta_group_size() const { return (parent_size + n - 1) / n; }

  static __DOORBELL_MEMBER void sync() { __syncwarp(mask()); }
  static __DOORBELL_MEMBER unsigned ballot(int vote) { return __ballot_sync(mask(), vote) >> first_lane(); }
  static __DOORBELL_MEMBER int any(int vote) { return __any_sync(mask(), vote); }
  static __DOORBELL_MEMBER int all(int vote) { return __all_sync(mask(), vote); }
  template <class T> static __DOORBELL_MEMBER T shfl(T x, int rank) { return __shfl_sync(mask(), x, rank, n); }
  template <class T> static __DOORBELL_MEMBER T shfl_up(T x, int by) { return __shfl_up_sync(mask(), x, by, n); }
  template <class T> static __DOORBELL_MEMBER T shfl_down(T x, int by) { return __shfl_down_sync(mask(), x, by, n); }
  template <class T> static __DOORBELL_MEMBER T shfl_xor(T x, int bits) { return __shfl_xor_sync(mask(), x, bits, n); }
};

struct coalesced_group {
  unsigned lanes;

  __DOORBELL_MEMBER unsigned size() const { return __popc(lanes); }
  __DOORBELL_MEMBER unsigned num_threads() const { return size(); }
  __DOORBELL_MEMBER unsigned thread_rank() const { return __popc(lanes & ((1u << __lane_id()) - 1)); }
  __DOORBELL_MEMBER void sync() const { __syncwarp(lanes); }
  __DOORBELL_MEMBER int any(int vote) const { return __any_sync(lanes, vote); }
  __DOORBELL_MEMBER int all(int vote) const { return __all_sync(lanes, vote); }

  template <class T> __DOORBELL_MEMBER T shfl(T x, unsigned rank) const {
    unsigned rest = lanes;
    for (rank %= size(); rank > 0; rank--) rest &= rest - 1;
    return __shfl_sync(lanes, x, __ffs(rest) - 1);
  }
  template <class T> __DOORBELL_MEMBER T shfl_up(T x, unsigned by) const {
    return shfl(x, thread_rank() >= by ? thread_rank() - by : thread_rank());
  }
  template <class T> __DOORBELL_MEMBER T shfl_down(T x, unsigned by) const {
    return shfl(x, thread_rank() + by < size() ? thread_rank() + by : thread_rank());
  }
};

// A thread_group is a block or a part of a warp, known only at run time.
class thread_group {
  unsigned lanes, count, rank; // no lanes for a block

public:
  __DOORBELL_MEMBER thread_group(unsigned lanes, unsigned count, unsigned rank)
      : lanes(lanes), count(count), rank(rank) {}
  __DOORBELL_MEMBER thread_group(const thread_block &g) : thread_group(0, g.size(), g.thread_rank()) {}
  __DOORBELL_MEMBER thread_group(const coalesced_group &g) : thread_group(g.lanes, g.size(), g.thread_rank()) {}
  template <unsigned n, class Outer>
  __DOORBELL_MEMBER thread_group(const thread_block_tile<n, Outer> &g) : thread_group(g.mask(), n, g.thread_rank()) {}

  __DOORBELL_MEMBER unsigned size() const { return count; }
  __DOORBELL_MEMBER unsigned num_threads() const { return count; }
  __DOORBELL_MEMBER unsigned thread_rank() const { return rank; }
  __DOORBELL_MEMBER void sync() const { lanes ? __syncwarp(lanes) : __syncthreads(); }
};

#undef __DOORBELL_MEMBER

__DOORBELL_INLINE thread_block this_thread_block() { return {}; }
__DOORBELL_INLINE grid_group this_grid() { return {}; }
__DOORBELL_INLINE coalesced_group coalesced_threads() { return {__activemask()}; }
template <class Group> __DOORBELL_INLINE void sync(const Group &g) { g.sync(); }

template <unsigned n, class Parent> __DOORBELL_INLINE thread_block_tile<n> tiled_partition(const Parent &parent) {
  static_assert(!__is_same(Parent, coalesced_group), "only a block or a tile can be split");
  return {parent.thread_rank(), parent.size()};
}

template <class Parent> __DOORBELL_INLINE thread_group tiled_partition(const Parent &, unsigned n) {
  static_assert(!__is_same(Parent, coalesced_group), "only a block or a tile can be split");
  return {~0u >> (32 - n) << (__lane_id() & -n), n, __lane_id() & (n - 1)};
}

#define __DOORBELL_OPERATOR(name, result)                                                                              \
  template <class T> struct name {                                                                                     \
    __device__ T operator()(T a, T b) const { return result; }                                                         \
  };
__DOORBELL_OPERATOR(plus, a + b)
__DOORBELL_OPERATOR(less, b < a ? b : a)
__DOORBELL_OPERATOR(greater, a < b ? b : a)
__DOORBELL_OPERATOR(bit_and, a & b)
__DOORBELL_OPERATOR(bit_or, a | b)
__DOORBELL_OPERATOR(bit_xor, a ^ b)
#undef __DOORBELL_OPERATOR

template <class Group, class T, class Op = plus<T>> __DOORBELL_INLINE T inclusive_scan(const Group &g, T x, Op f = {}) {
  for (unsigned by = 1; by < g.size(); by *= 2) {
    T before = g.shfl_up(x, by);
    if (g.thread_rank() >= by) x = f(before, x);
  }
  return x;
}

template <class Group, class T, class Op = plus<T>> __DOORBELL_INLINE T exclusive_scan(const Group &g, T x, Op f = {}) {
  T before = g.shfl_up(cooperative_groups::inclusive_scan(g, x, f), 1);
  return g.thread_rank() == 0 ? T() : before;
}

template <class Group, class T, class Op> __DOORBELL_INLINE T reduce(const Group &g, T x, Op f) {
  return g.shfl(cooperative_groups::inclusive_scan(g, x, f), g.size() - 1);
}

} // namespace cooperative_groups

#pragma pop_macro("T")

// The primitives on NVIDIA's GPUs, where __syncthreads is built into clang.
#pragma once

#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))

__DOORBELL_INLINE void __threadfence_block() { __nvvm_membar_cta(); }
__DOORBELL_INLINE void __threadfence() { __nvvm_membar_gl(); }
__DOORBELL_INLINE void __threadfence_system() { __nvvm_membar_sys(); }

__DOORBELL_INLINE long long clock64() { return __nvvm_read_ptx_sreg_clock64(); }

__DOORBELL_INLINE unsigned long long wall_clock_ns() { return __builtin_readsteadycounter(); }

__DOORBELL_INLINE void __nanosleep(unsigned ns) { asm volatile("nanosleep.u32 %0;" ::"r"(ns)); }

namespace __doorbell {

#define __DOORBELL_AXIS(axis)                                                                                          \
  __DOORBELL_INLINE unsigned threadIdx_##axis() { return __nvvm_read_ptx_sreg_tid_##axis(); }                          \
  __DOORBELL_INLINE unsigned blockIdx_##axis() { return __nvvm_read_ptx_sreg_ctaid_##axis(); }                         \
  __DOORBELL_INLINE unsigned blockDim_##axis() { return __nvvm_read_ptx_sreg_ntid_##axis(); }                          \
  __DOORBELL_INLINE unsigned gridDim_##axis() { return __nvvm_read_ptx_sreg_nctaid_##axis(); }
__DOORBELL_AXIS(x)
__DOORBELL_AXIS(y)
__DOORBELL_AXIS(z)
#undef __DOORBELL_AXIS

__DOORBELL_INLINE unsigned lane() { return __nvvm_read_ptx_sreg_laneid(); }

__DOORBELL_INLINE unsigned read_lane(unsigned mask, unsigned word, unsigned source) {
  const int last_lane = 31;
  return __nvvm_shfl_sync_idx_i32(mask, word, source, last_lane);
}

__DOORBELL_INLINE unsigned ballot(unsigned mask, bool vote) { return __nvvm_vote_ballot_sync(mask, vote); }
__DOORBELL_INLINE unsigned active_lanes() { return __nvvm_activemask(); }
__DOORBELL_INLINE void sync_warp(unsigned mask) { __nvvm_bar_warp_sync(mask); }
__DOORBELL_INLINE int sync_and_count(bool vote) { return __nvvm_bar0_popc(vote); }
__DOORBELL_INLINE float rsqrt(float x) { return __nvvm_rsqrt_approx_f(x); }
__DOORBELL_INLINE float fast_log2(float x) { return __nvvm_lg2_approx_f(x); }
__DOORBELL_INLINE float fast_exp2(float x) { return __nvvm_ex2_approx_f(x); }
__DOORBELL_INLINE float fast_divide(float x, float y) { return __nvvm_div_approx_f(x, y); }
__DOORBELL_INLINE float fast_sin(float x) { return __nvvm_sin_approx_f(x); }
__DOORBELL_INLINE float fast_cos(float x) { return __nvvm_cos_approx_f(x); }

} // namespace __doorbell

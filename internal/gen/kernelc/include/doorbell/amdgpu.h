// The primitives on AMD's GPUs.
#pragma once

// CUDA's further arguments are hints for NVIDIA's register allocator.
#define __launch_bounds__(threads, ...) __attribute__((amdgpu_flat_work_group_size(1, threads)))

__DOORBELL_INLINE void __syncthreads() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

__DOORBELL_INLINE void __threadfence_block() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup"); }
__DOORBELL_INLINE void __threadfence() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent"); }
__DOORBELL_INLINE void __threadfence_system() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, ""); }

#if defined(__gfx90a__) || defined(__gfx942__) || defined(__gfx950__) || defined(__gfx9_4_generic__) ||                \
    defined(__GFX10__) || defined(__GFX11__) || defined(__GFX12__)
__DOORBELL_INLINE unsigned long long wall_clock_ns() {
#if defined(__gfx90a__)
  const unsigned tick_ns = 40;
#else
  const unsigned tick_ns = 10;
#endif
  return __builtin_readsteadycounter() * tick_ns;
}
#else
__device__ unsigned long long wall_clock_ns() __attribute__((unavailable("this processor's clock rate varies")));
#endif

__DOORBELL_INLINE long long clock64() {
#if __has_builtin(__builtin_amdgcn_s_memtime)
  return __builtin_amdgcn_s_memtime();
#else
  return wall_clock_ns(); // the cycle counter of these processors wraps within a millisecond
#endif
}

// CUDA promises only a pause of at most twice the time asked for.
__DOORBELL_INLINE void __nanosleep(unsigned) { __builtin_amdgcn_s_sleep(1); }

namespace __doorbell {

#define __DOORBELL_AXIS(axis, index)                                                                                   \
  __DOORBELL_INLINE unsigned threadIdx_##axis() { return __builtin_amdgcn_workitem_id_##axis(); }                      \
  __DOORBELL_INLINE unsigned blockIdx_##axis() { return __builtin_amdgcn_workgroup_id_##axis(); }                      \
  __DOORBELL_INLINE unsigned blockDim_##axis() { return __builtin_amdgcn_workgroup_size_##axis(); }                    \
  __DOORBELL_INLINE unsigned gridDim_##axis() { /* the hidden arguments start with the block counts */                 \
    return ((const __attribute__((address_space(4))) unsigned *)__builtin_amdgcn_implicitarg_ptr())[index];            \
  }
__DOORBELL_AXIS(x, 0)
__DOORBELL_AXIS(y, 1)
__DOORBELL_AXIS(z, 2)
#undef __DOORBELL_AXIS

__DOORBELL_INLINE unsigned wave_lane() { return __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0)); }

// A wave of 64 lanes acts as two warps. warp_base is the wave's lane at which the caller's warp starts.
__DOORBELL_INLINE unsigned warp_base() { return __builtin_amdgcn_wavefrontsize() == 32 ? 0 : wave_lane() & 32; }

__DOORBELL_INLINE unsigned lane() { return wave_lane() & 31; }

__DOORBELL_INLINE unsigned read_lane(unsigned, unsigned word, unsigned source) {
  return __builtin_amdgcn_ds_bpermute((warp_base() + source) * 4, word);
}

__DOORBELL_INLINE unsigned ballot(unsigned mask, bool vote) {
  return __builtin_amdgcn_ballot_w64(vote) >> warp_base() & mask;
}

__DOORBELL_INLINE unsigned active_lanes() { return ballot(~0u, true); }

__DOORBELL_INLINE void sync_warp(unsigned) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

__DOORBELL_INLINE int sync_and_count(bool vote) {
  static __shared__ int count;
  if (threadIdx_x() == 0 && threadIdx_y() == 0 && threadIdx_z() == 0) count = 0;
  __syncthreads();
  if (vote) __scoped_atomic_fetch_add(&count, 1, __ATOMIC_RELAXED, __MEMORY_SCOPE_WRKGRP);
  __syncthreads();
  int result = count;
  __syncthreads(); // before the next call clears it
  return result;
}

__DOORBELL_INLINE float rsqrt(float x) {
  bool tiny = x < __FLT_MIN__; // the instruction takes a denormal for zero
  return __builtin_amdgcn_rsqf(tiny ? x * 0x1p24f : x) * (tiny ? 0x1p12f : 1.0f);
}

__DOORBELL_INLINE float fast_log2(float x) { return __builtin_log2f(x); }
__DOORBELL_INLINE float fast_exp2(float x) { return __builtin_exp2f(x); }
__DOORBELL_INLINE float fast_divide(float x, float y) { return x * __builtin_amdgcn_rcpf(y); }

// The instructions take turns, and before gfx10 only a few hundred of them.
__DOORBELL_INLINE float turns(float x) { return x * 0.159154943f - __builtin_rintf(x * 0.159154943f); }
__DOORBELL_INLINE float fast_sin(float x) { return __builtin_amdgcn_sinf(turns(x)); }
__DOORBELL_INLINE float fast_cos(float x) { return __builtin_amdgcn_cosf(turns(x)); }

} // namespace __doorbell

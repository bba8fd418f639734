// The OpenCL C built-ins that kernels.cl uses, for AMD's GPUs, so that clang needs no device library.

typedef unsigned int uint;
typedef unsigned long ulong;
typedef __SIZE_TYPE__ size_t;
typedef float float4 __attribute__((ext_vector_type(4)));

#define BUILTIN static inline __attribute__((always_inline, overloadable))
#define ON_AXIS(name, axis) ((axis) == 0 ? name##_x() : (axis) == 1 ? name##_y() : name##_z())

BUILTIN size_t get_local_id(uint axis) { return ON_AXIS(__builtin_amdgcn_workitem_id, axis); }
BUILTIN size_t get_local_size(uint axis) { return ON_AXIS(__builtin_amdgcn_workgroup_size, axis); }
BUILTIN size_t get_group_id(uint axis) { return ON_AXIS(__builtin_amdgcn_workgroup_id, axis); }

// A dispatch packet counts work-items in 32 bits, and the benchmark uses no global offset.
BUILTIN size_t get_global_id(uint axis) {
  return (uint)get_group_id(axis) * (uint)get_local_size(axis) + (uint)get_local_id(axis);
}

#define CLK_LOCAL_MEM_FENCE 1

BUILTIN void barrier(uint flags) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

BUILTIN uint atomic_inc(volatile __local uint *p) {
  return __scoped_atomic_fetch_add(p, 1, __ATOMIC_RELAXED, __MEMORY_SCOPE_WRKGRP);
}

BUILTIN uint atomic_add(volatile __global uint *p, uint x) {
  return __scoped_atomic_fetch_add(p, x, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
}

BUILTIN float fma(float x, float y, float z) { return __builtin_fmaf(x, y, z); }

// OpenCL lets a device take denormal floats for zero, as this instruction does.
BUILTIN float rsqrt(float x) { return __builtin_amdgcn_rsqf(x); }

BUILTIN int clamp(int x, int low, int high) { return x < low ? low : x > high ? high : x; }

// The instructions take powers of 2, and angles in turns.
BUILTIN float native_exp(float x) { return __builtin_amdgcn_exp2f(x * 1.44269504f); }
BUILTIN float native_log(float x) { return __builtin_amdgcn_logf(x) * 0.693147181f; }
BUILTIN float native_sin(float x) { return __builtin_amdgcn_sinf(x * 0.159154943f); }
BUILTIN float native_cos(float x) { return __builtin_amdgcn_cosf(x * 0.159154943f); }

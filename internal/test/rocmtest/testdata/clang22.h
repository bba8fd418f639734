// What Debian's HIP headers expect of an older clang and its device libraries. It is included ahead of the source.
#pragma once

#define __llvm_amdgcn_rcp_f16 __builtin_amdgcn_rcph
#define __llvm_amdgcn_rcp_2f16(pair) (_Float16(1) / (pair).data)

#include <hip/hip_runtime.h>

extern "C" __device__ void __atomic_work_item_fence(__cl_mem_fence_flags, __memory_order, __memory_scope scope) {
  if (scope == __memory_scope_work_group) __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
  else __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "");
}

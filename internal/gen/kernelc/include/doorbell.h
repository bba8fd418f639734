// The CUDA-style language of `doorbell gen`, which includes this file ahead of every source.
//
// amdgpu.h and nvptx.h each define the same few primitives in namespace __doorbell. All else is written once on those.
#pragma once

#include <float.h>
#include <limits.h>
#include <stddef.h>
#include <stdint.h>

#define __DOORBELL__ 1

#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __forceinline__ inline __attribute__((always_inline))
#define __align__(bytes) __attribute__((aligned(bytes)))

#define __DOORBELL_INLINE static __device__ __forceinline__

#include "doorbell/vector.h"

#if defined(__AMDGCN__)
#include "doorbell/amdgpu.h"
#else
#include "doorbell/nvptx.h"
#endif

#include "doorbell/atomic.h"
#include "doorbell/grid.h"
#include "doorbell/integer.h"
#include "doorbell/math.h"
#include "doorbell/warp.h"

#include "doorbell/dialects.h"
#include "doorbell/heap.h"
#include "doorbell/launch.h"
#include "doorbell/print.h"

#include "doorbell/atomic_builtins.h"
#include "doorbell/libc.h"

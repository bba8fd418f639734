// The math library. The manual gives its accuracy.
//
// Each algorithm is written once for float and double, from operations that IEEE 754 defines exactly, so that every
// target gives the same bits.
#pragma once

#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define HUGE_VALF __builtin_inff()
#define HUGE_VAL __builtin_inf()

#define FP_NAN 0
#define FP_INFINITE 1
#define FP_ZERO 2
#define FP_SUBNORMAL 3
#define FP_NORMAL 4
#define FP_ILOGB0 (-__INT_MAX__ - 1)
#define FP_ILOGBNAN FP_ILOGB0

#define M_E 2.7182818284590452354
#define M_LOG2E 1.4426950408889634074
#define M_LOG10E 0.43429448190325182765
#define M_LN2 0.69314718055994530942
#define M_LN10 2.30258509299404568402
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.78539816339744830962
#define M_1_PI 0.31830988618379067154
#define M_2_PI 0.63661977236758134308
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440

#define __DOORBELL_GENERIC template <class T> static __device__ inline

// The host may call these too, so that a file's host code compiles.
#define __DOORBELL_MATH static __host__ __device__ __forceinline__

// The algorithms count on each rounding.
#pragma STDC FP_CONTRACT OFF

#include "math/bits.h"
#include "math/fit.h"
#include "math/pair.h"

#include "math/exp.h"
#include "math/root.h"
#include "math/trig.h"

#include "math/special.h"

#include "math/api.h"
#include "math/intrinsics.h"

#include "math/formats.h"

#pragma STDC FP_CONTRACT DEFAULT

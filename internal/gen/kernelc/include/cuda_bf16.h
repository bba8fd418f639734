// Brain floating point: nv_bfloat16 and nv_bfloat162.
#pragma once

#define __DOORBELL_T __nv_bfloat16
#define __DOORBELL_T2 __nv_bfloat162
#define __DOORBELL_N(before, after) before##bfloat16##after
#define __DOORBELL_N2(before, after) before##bfloat162##after
#define __DOORBELL_FORMAT __doorbell::brain16
#include "doorbell/narrow.h"

using nv_bfloat16 = __nv_bfloat16;
using nv_bfloat162 = __nv_bfloat162;

__DOORBELL_MATH __nv_bfloat162 __bfloat162bfloat162(__nv_bfloat16 x) { return {x, x}; }

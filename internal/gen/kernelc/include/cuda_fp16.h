// IEEE half precision: half and half2.
#pragma once

#define __DOORBELL_T __half
#define __DOORBELL_T2 __half2
#define __DOORBELL_N(before, after) before##half##after
#define __DOORBELL_N2(before, after) before##half2##after
#define __DOORBELL_FORMAT __doorbell::binary16
#include "doorbell/narrow.h"

using half = __half;
using half2 = __half2;
using __nv_half = __half;
using __nv_half2 = __half2;

__DOORBELL_MATH __half2 __half2half2(__half x) { return {x, x}; }

// Compiled so that single-precision denormals are flushed, while doubles keep theirs.
#include "kernel.h"

#ifdef __AMDGPU__
#define FLUSH(v) (v)
#else
static f32 FLUSH(f32 v) { return __builtin_fabsf(v) < 0x1p-126f ? __builtin_copysignf(0, v) : v; }
#endif

// Machines differ on whether a result that rounds up to the least normal number is flushed.
static inline f32 settled(f32 v) { return (BITS(u32, v) & 0x7fffffff) == 0x800000 ? v * 0 : v; }

BOTH(flushed) {
  f32 a = FLUSH(in.f), b = FLUSH(in.g), c = FLUSH(in.h);
  PUT(FLUSH(a + b)), PUT(in.x * in.y), PUT(settled(FLUSH(a * b))), PUT(in.x + in.z);
  PUT(settled(FLUSH(__builtin_fmaf(a, b, c)))), PUT(settled(FLUSH(a / b))), PUT(FLUSH(a - c)), PUT(in.x / in.y);
  PUT(__builtin_sqrtf(a)), PUT((f64)a), PUT(settled(FLUSH((f32)in.x))), PUT(a == b), PUT(a < c);
  PUT(__builtin_floorf(a)), PUT(__builtin_ceilf(a)), PUT(in.p * in.q), PUT((f32)in.p);
  PUT(settled(FLUSH(__builtin_ldexpf(a, (i8)in.key))));
}

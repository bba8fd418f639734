// Integer intrinsics.
#pragma once

__DOORBELL_INLINE int __popc(unsigned x) { return __builtin_popcount(x); }
__DOORBELL_INLINE int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
__DOORBELL_INLINE int __clz(int x) { return __builtin_clzg((unsigned)x, 32); }
__DOORBELL_INLINE int __clzll(long long x) { return __builtin_clzg((unsigned long long)x, 64); }
__DOORBELL_INLINE int __ffs(int x) { return __builtin_ffs(x); }
__DOORBELL_INLINE int __ffsll(long long x) { return __builtin_ffsll(x); }
__DOORBELL_INLINE unsigned __brev(unsigned x) { return __builtin_bitreverse32(x); }
__DOORBELL_INLINE unsigned long long __brevll(unsigned long long x) { return __builtin_bitreverse64(x); }

__DOORBELL_INLINE int __mulhi(int a, int b) { return (long long)a * b >> 32; }
__DOORBELL_INLINE unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
__DOORBELL_INLINE long long __mul64hi(long long a, long long b) { return (__int128)a * b >> 64; }
__DOORBELL_INLINE unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return (unsigned __int128)a * b >> 64;
}
__DOORBELL_INLINE int __mul24(int a, int b) { return (unsigned)(a << 8 >> 8) * (b << 8 >> 8); }
__DOORBELL_INLINE unsigned __umul24(unsigned a, unsigned b) { return (a & 0xffffff) * (b & 0xffffff); }

__DOORBELL_INLINE unsigned __sad(int a, int b, unsigned sum) {
  return sum + (a > b ? (unsigned)a - b : (unsigned)b - a);
}
__DOORBELL_INLINE unsigned __usad(unsigned a, unsigned b, unsigned sum) { return sum + (a > b ? a - b : b - a); }

__DOORBELL_INLINE unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
  return ((unsigned long long)high << 32 | low) << (shift & 31) >> 32;
}
__DOORBELL_INLINE unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return ((unsigned long long)high << 32 | low) >> (shift & 31);
}

__DOORBELL_INLINE unsigned __byte_perm(unsigned low, unsigned high, unsigned selectors) {
  unsigned long long bytes = (unsigned long long)high << 32 | low;
  unsigned result = 0;
  for (int i = 0; i < 4; i++) result |= (bytes >> 8 * (selectors >> 4 * i & 7) & 0xff) << 8 * i;
  return result;
}

__DOORBELL_INLINE int abs(int x) { return __builtin_elementwise_abs(x); }
__DOORBELL_INLINE long abs(long x) { return __builtin_elementwise_abs(x); }
__DOORBELL_INLINE long long abs(long long x) { return __builtin_elementwise_abs(x); }
__DOORBELL_INLINE long labs(long x) { return abs(x); }
__DOORBELL_INLINE long long llabs(long long x) { return abs(x); }

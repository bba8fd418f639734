// The bits of the 16-bit floats. They are here, ahead of a program's macros, for cuda_fp16.h and cuda_bf16.h.
#pragma once

namespace __doorbell {

// odd_float rounds a number to odd (see to_odd), ready for a second rounding to 16 bits.
template <class T> constexpr float odd_float(T x) {
  if constexpr (__is_floating_point(T)) {
    float f = x;
    if (f == x || x != x) return f;
    return __builtin_bit_cast(float, (__builtin_bit_cast(unsigned, f) - (x < 0 ? f < x : f > x)) | 1);
  } else if constexpr (sizeof(T) < 4) {
    return x;
  } else {
    unsigned long long a = x < 0 ? 0ull - x : x;
    int excess = 40 - __builtin_clzll(a | 0xffffff);
    unsigned kept = a >> excess | (a >> excess << excess != a);
    return kept * __builtin_bit_cast(float, unsigned(x < 0) << 31 | (bias<float> + excess) << fraction_bits<float>);
  }
}

// Each format computes on values, and converts with widen and narrow.
struct binary16 {
  static constexpr _Float16 value(unsigned short x) { return __builtin_bit_cast(_Float16, x); }
  static constexpr unsigned short bits(_Float16 x) { return __builtin_bit_cast(unsigned short, x); }
  static constexpr float widen(unsigned short x) { return value(x); }
  static constexpr unsigned short narrow(float x) {
#if defined(__AMDGCN__) // LLVM 22 would merge this with a product, as x y + 0, and so lose a negative zero
    if (!__builtin_is_constant_evaluated() && !__builtin_constant_p(x)) asm("" : "+v"(x));
#endif
    return bits(x);
  }
  __DOORBELL_INLINE unsigned short fma(unsigned short x, unsigned short y, unsigned short z) {
    return bits(__builtin_fmaf16(value(x), value(y), value(z)));
  }
};

// Float has over twice the bits, so a sum, product or quotient is rounded correctly through it.
struct brain16 {
  static constexpr float value(unsigned short x) { return widen(x); }
  static constexpr unsigned short bits(float x) { return narrow(x); }
  static constexpr float widen(unsigned short x) { return __builtin_bit_cast(float, unsigned(x) << 16); }
  static constexpr unsigned short narrow(float x) {
    unsigned all = __builtin_bit_cast(unsigned, x);
    return x != x ? 0x7fff : (all + 0x7fff + (all >> 16 & 1)) >> 16;
  }
  __DOORBELL_INLINE unsigned short fma(unsigned short x, unsigned short y, unsigned short z) {
    return narrow(odd_float(odd_sum(double(widen(x)) * widen(y), widen(z))));
  }
};

} // namespace __doorbell

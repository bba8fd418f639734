#include "kernel.h"

#define MIN __builtin_elementwise_min
#define MAX __builtin_elementwise_max
#define ADD_SAT __builtin_elementwise_add_sat
#define SUB_SAT __builtin_elementwise_sub_sat

#define ARITHMETIC(width)                                                                                        \
  BOTH(arithmetic##width) {                                                                                      \
    typedef u##width U;                                                                                          \
    typedef i##width S;                                                                                          \
    U a = in.a, b = in.b, c = in.c, n = b % width, ur;                                                           \
    S sa = a, sb = b, sc = c, sr;                                                                                \
    PUT((U)(a + b)), PUT((U)(a - b)), PUT((U)(1u * a * b)), PUT((U)(1u * a * b + c)), PUT((U)(a + b + c));       \
    PUT((U)(a & ~b)), PUT((U)(a | ~b)), PUT((U)~(a ^ b)), PUT((U)~(a & b)), PUT((U)(a & b | ~a & c));            \
    PUT((U)(a ^ b ^ c)), PUT((U)((a ^ b) + c)), PUT((U)(a & b | c)), PUT((U)((a << 3) + b));                     \
    PUT((U)(1u * a << n)), PUT((U)(a >> n)), PUT((S)(sa >> n)), PUT((U)(1u * (U)(a + c) << n));                  \
    PUT(__builtin_rotateleft##width(a, b)), PUT(__builtin_rotateright##width(a, b));                             \
    PUT(MIN(a, b)), PUT(MAX(a, b)), PUT(MIN(sa, sb)), PUT(MAX(sa, sb));                                          \
    PUT(MIN(MIN(sa, sb), sc)), PUT(MAX(MAX(a, b), c)), PUT(MIN(MAX(sa, (S)-7), (S)100));                         \
    PUT(MAX(MIN(a, b), MIN(MAX(a, b), c))), PUT((U)(sa < 0 ? -a : a));                                           \
    PUT(ADD_SAT(a, b)), PUT(SUB_SAT(a, b)), PUT(ADD_SAT(sa, sb)), PUT(SUB_SAT(sa, sb));                          \
    PUT(__builtin_add_overflow(a, b, &ur)), PUT(__builtin_sub_overflow(a, b, &ur));                              \
    PUT(__builtin_add_overflow(sa, sb, &sr)), PUT(__builtin_sub_overflow(sa, sb, &sr));                          \
    PUT(__builtin_mul_overflow(a, b, &ur)), PUT(__builtin_mul_overflow(sa, sb, &sr));                            \
    PUT((a < b) | (a <= b) << 1 | (a == b) << 2 | (sa < sb) << 3 | (sa >= sc) << 4 | (sa > -3) << 5);            \
    PUT(a < b ? c : a), PUT(sa < sb && b != c ? sb : sc), PUT((U)(a + (b < c))), PUT((U)(a - (sb < sc)));        \
    PUT(__builtin_clzg(a, width)), PUT(__builtin_ctzg(a, width)), PUT(__builtin_popcountg(a));                   \
    PUT(__builtin_bitreverse##width(a)), PUT((U)(a >> 3 & 0x1f)), PUT((S)(U)(a << 2) >> 5);                      \
    PUT((U)(a >> n & ((U)1 << c % width) - 1)), PUT((U)(a | (U)1 << n)), PUT((U)(a & ~((U)1 << n)));             \
  }                                                                                                              \
  BOTH(division##width) {                                                                                        \
    u##width a = in.a, b = (u##width)in.b ? in.b : 3;                                                            \
    i##width sa = a, sb = (i##width)b == -1 ? 5 : b;                                                             \
    PUT(a / b), PUT(a % b), PUT(sa / sb), PUT(sa % sb), PUT(a / 7), PUT(sa / 10), PUT(sa % 16), PUT(a % 100);    \
  }

ARITHMETIC(8)
ARITHMETIC(16)
ARITHMETIC(32)
ARITHMETIC(64)

BOTH(mixed_widths) {
  u32 a = in.a, b = in.b, c = in.c;
  i32 a24 = (i32)(a << 8) >> 8, b24 = (i32)(b << 8) >> 8;
  PUT((u64)a * b + in.c), PUT((u64)((i64)(i32)a * (i32)b) + in.c), PUT((u64)a * b >> 32);
  PUT((i64)(i32)a * (i32)b >> 32), PUT((u64)(a & 0xffffff) * (b & 0xffffff)), PUT((i64)a24 * b24);
  PUT((u32)a24 * b24 + c), PUT((a & 0xffffff) * (b & 0xffffff) + c), PUT(a24 / (b24 & ~1 | 2));
  PUT((u32)(u16)a * (u16)b + c), PUT((i16)a * (i16)b + c), PUT((u8)(a >> 8) * (i8)(b >> 16));
  PUT((a >> 16) + (b >> 24)), PUT((i16)(a >> 16) - (i8)b), PUT(a & 0xffff | b << 16), PUT(a >> 16 | b & 0xffff0000);
  PUT(__builtin_bswap16(a)), PUT(__builtin_bswap32(a)), PUT(__builtin_bswap64(in.a)), PUT(__builtin_clrsb(a));
  PUT(a & 0xff00ff00 | b >> 8 & 0x00ff00ff), PUT((u32)(((u64)a << 32 | b) >> c % 32));
  PUT((u32)(((u64)a << 32 | b) >> c % 4 * 8)), PUT(MAX(a, b) - MIN(a, b) + c), PUT(__builtin_parityl(in.a));
  PUT(in.a + 0x80000000), PUT(in.a & 0xffffffff80000000), PUT((i64)in.a < -0x12345678), PUT(in.a > 0xfffffff0);
  PUT((i64)-0x12345678 >> b % 64), PUT(0x87654321ul << b % 64), PUT(in.a == 0x3ff0000000000000);
  PUT((i64)(in.a << 20) >> 35), PUT((i64)(i8)a), PUT((i64)(i16)a), PUT(a & 1 << b % 32 ? c : 5);
}

BOTH(wide) {
  u128 a = (u128)in.a << 64 | in.b, b = (u128)in.c << (in.key % 64) | 1;
  u128 results[] = {a + b, a - b, a * b, a << in.key % 128, a >> in.key % 128, (i128)a >> in.key % 128, a / b, a < b};
  for (int i = 0; i < 8; i++) PUT((u64)results[i]), PUT((u64)(results[i] >> 64));
}

#define VECTORS(type, n)                                                                                         \
  BOTH(vector_##type) {                                                                                          \
    typedef VECTOR(type, n) V;                                                                                   \
    V a = BITS(V, in.a), b = BITS(V, in.b), c = BITS(V, in.c), count = b & (type)(64 / n - 1);                   \
    V results[] = {                                                                                              \
        a + b, a - b, a * b, a * b + c, a << count, a >> count, MIN(a, b), MAX(a, b), ADD_SAT(a, b),             \
        SUB_SAT(a, b), (V)(a < b), a + (type)1, a * (type)-3, a - (type)64, a + (type)0x38, a + b.x, a.y - b,    \
        __builtin_elementwise_popcount(a), -a,                                                                   \
    };                                                                                                           \
    for (u32 i = 0; i < sizeof results / sizeof *results; i++) PUT(BITS(u64, results[i]));                       \
    PUT(a[in.key % n]);                                                                                          \
    a[in.key / 8 % n] = in.c;                                                                                    \
    PUT(BITS(u64, a));                                                                                           \
  }

VECTORS(u8, 8)
VECTORS(i16, 4)
VECTORS(u16, 4)

TEST(dot_products) {
  u32 unsigned_sum = in.c, signed_sum = in.c;
  for (int i = 0; i < 32; i += 8) {
    unsigned_sum += (u8)((u32)in.a >> i) * (u8)((u32)in.b >> i);
    signed_sum += (i8)((u32)in.a >> i) * (i8)((u32)in.b >> i);
  }
  VECTOR(i16, 4) a = BITS(VECTOR(i16, 4), in.a), b = BITS(VECTOR(i16, 4), in.b);
  PUT(unsigned_sum), PUT(signed_sum), PUT((u32)(a.x * b.x) + (u32)(a.y * b.y) + (u32)in.c);
}

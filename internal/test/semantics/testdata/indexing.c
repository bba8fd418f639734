// Addresses that step with the work-item, as in most real kernels, and ones that only seem to.
#include "kernel.h"

#define ID (group * GROUP + local)

#define STEPPING(T)                                                                                              \
  TEST(stepping_##T) {                                                                                           \
    const T *p = (const T *)all + 512;                                                                           \
    i32 i = ID, x = local % GROUP_X, y = local / GROUP_X;                                                        \
    PUT(p[i]), PUT(p[i - 3]), PUT(p[x - 500]), PUT(p[2000 - i]), PUT(p[2 * i + 1]), PUT(p[y * 100 + x]);         \
    PUT(p[x * 9 + y]), PUT(p[i / 2]), PUT(p[i ^ 1]), PUT(p[i | 4]), PUT(p[i & ~8]), PUT(p[(i + 5) & 63]);        \
    PUT(p[(u8)(i + 250)]), PUT(p[(i8)(i + 120)]), PUT(p[(i + 7) % 48]), PUT(p[i < 40 ? i : 40]), PUT(p[y]);      \
    /* The index wraps, or changes its sign, within a wave. */                                                   \
    u32 large = 0xfffffff3 + all[0].a, middle = 0x7ffffff5 + all[0].a;                                           \
    if (local >= 13) PUT(p[large + local]);                                                                      \
    if (local < 13) PUT((p - (u64)large)[large + local]);                                                        \
    if (local >= 11) PUT((p + 0x80000000l)[(i32)(middle + local)]);                                              \
    if (in.key & 1) PUT(p[i + 1]);                                                                               \
    u64 sum = 0;                                                                                                 \
    for (u32 k = local; k < 300 + group; k += GROUP) sum = sum * 3 + p[k];                                       \
    for (const T *q = p + i, *end = q + in.key % 5; q < end; q++) sum = sum * 5 + *q;                            \
    for (u32 k = 0, at = local; k < 4; k++, at += in.key >> k & 1) sum = sum * 7 + p[at];                        \
    PUT(sum);                                                                                                    \
  }                                                                                                              \
  TEST(storing_##T) {                                                                                            \
    T *p = (T *)(out - local * RESULTS); /* the results of the whole group */                                    \
    p[local] = in.a, p[2 * GROUP - 1 - local] = in.b, p[2 * GROUP + 2 * local] = in.c;                           \
    if (in.key & 2) p[4 * GROUP + local] = in.a;                                                                 \
    if (local % 8 < 5) p[5 * GROUP + local] = group;                                                             \
    if (local == group) p[6 * GROUP] = in.b;                                                                     \
    p[7 * GROUP + (local + 3) % GROUP] = in.c, p[8 * GROUP] = group;                                             \
    for (u32 k = 0; k < in.key % 4; k++) p[(9 + k) * GROUP + local] += in.a + k;                                 \
  }                                                                                                              \
  static SHARED T tile_##T[GROUP * 2 + 2];                                                                       \
  TEST(tiling_##T) {                                                                                             \
    u32 x = local % GROUP_X, y = local / GROUP_X;                                                                \
    tile_##T[local + 1] = in.a, tile_##T[2 * GROUP - local] = in.b;                                              \
    if (local == 0) tile_##T[0] = 9;                                                                             \
    barrier();                                                                                                   \
    PUT((T)(tile_##T[local] + tile_##T[local + 1] + tile_##T[local + 2]));                                       \
    PUT(tile_##T[x * (GROUP / GROUP_X) + y]), PUT(tile_##T[y]), PUT(tile_##T[2 * local]);                        \
    for (u32 half = 64; half; half /= 2) {                                                                       \
      barrier();                                                                                                 \
      if (local < half && local + half < GROUP) tile_##T[local] += tile_##T[local + half];                       \
    }                                                                                                            \
    barrier();                                                                                                   \
    PUT(tile_##T[0]);                                                                                            \
  }

STEPPING(u8)
STEPPING(i16)
STEPPING(u32)
STEPPING(u64)

TEST(rows) {
  typedef struct {
    u32 x, y, z;
  } triple;
  typedef VECTOR(u32, 4) quad;
  triple t = ((const triple *)all)[ID], *triples = (triple *)(out - local * RESULTS);
  quad q = ((const quad *)all)[ID], *quads = (quad *)(triples + 4 * GROUP);
  u32 unaligned;
  __builtin_memcpy(&unaligned, (const u8 *)all + 4 * ID + 1, 4);
  triples[local] = (triple){q.w, t.x + unaligned, t.z};
  if (in.key & 4) quads[local] = q.yzwx + t.y;
}

TEST(matrix_product) {
  static SHARED f32 left[GROUP], right[GROUP];
  u32 x = local % GROUP_X, row = local - x;
  f32 sum = 0;
  for (u32 step = 0; step < 3; step++) {
    left[local] = (u8)all[step * GROUP + local].key, right[local] = (i8)all[(ID + step) % ITEMS].key;
    barrier();
    for (u32 k = 0; k < GROUP_X; k++) sum = __builtin_fmaf(left[row + k], right[(k * GROUP_X + x) % GROUP], sum);
    barrier();
  }
  PUT(sum);
}

// Arrays this small stay in registers, which the loops index: alike in all lanes, or lane by lane.
TEST(arrays_in_registers) {
  u32 words[16], sum = 0;
  for (u32 k = 0; k < 16; k++) words[k] = in.a >> k;
#pragma nounroll
  for (u32 k = 0; k < 20 + group; k++) {
    words[k * 5 % 16] += words[(k + group) % 16] ^ in.b;
    if (in.key >> k & 1) sum = sum * 3 + words[(k + 7) % 16], words[k % 16] ^= sum;
  }
#pragma nounroll
  for (u32 k = 0; k < in.key % 5; k++) words[(in.key >> k) % 16] += words[sum++ % 16];
  for (u32 k = 0; k < 16; k++) sum = sum * 7 + words[k];
  PUT(sum);
}

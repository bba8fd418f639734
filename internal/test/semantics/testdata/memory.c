#include "kernel.h"

#define RELAXED __ATOMIC_RELAXED

static const u16 squares[] = {0, 1, 4, 9, 16, 25, 36, 49, 64, 81, 100};
static const char *const words[] = {"zero", "one", "two"};

BOTH(constants) { PUT(squares[in.key % 11]), PUT(words[in.key % 3][in.a % 3]), PUT(all[in.key % ITEMS].b); }

// exercise loads and stores every width in 64 bytes.
static inline __attribute__((always_inline)) void exercise(u8 *p, struct input in, u64 *out) {
  u32 k = in.key;
  for (u32 i = 0; i < 8; i++) ((u64 *)p)[i] = in.a * (i + 1) ^ in.b;
  p[k % 64] = in.c, p[k / 2 % 64] = (u32)in.c >> 16;
  ((u16 *)p)[k / 4 % 32] = in.b, ((u16 *)p)[k / 8 % 32] = (u32)in.b >> 16;
  ((VECTOR(u32, 4) *)p)[k / 16 % 4] += ((VECTOR(u32, 4) *)p)[k / 64 % 4];
  __builtin_memmove(p + k % 5 * 4, p + k % 11 * 4, 12);
  __builtin_memcpy(p + k % 59, &in.c, 4);
  PUT(p[k % 61]), PUT((i8)p[k % 59]), PUT(((u16 *)p)[k % 31]), PUT(((i16 *)p)[k % 29]);
  PUT(((u32 *)p)[k % 7] + ((u32 *)p)[k % 7 + 5]), PUT(((u64 *)p)[k % 3] - ((u64 *)p)[k % 3 + 4]);
  VECTOR(i16, 2) pairs[] = {{((i16 *)p)[k % 23], ((i16 *)p)[k % 19]}, {(i8)p[k % 17], p[k % 13]}, {p[1], (i8)p[k % 9]}};
  for (u32 i = 0; i < 3; i++) PUT(BITS(u32, pairs[i]));
  u64 unaligned;
  __builtin_memcpy(&unaligned, p + k % 53, 8);
  PUT(unaligned);
  for (u32 i = 0; i < 8; i++) PUT(((u64 *)p)[i]);
}

typedef VECTOR(u32, 4) quad;
static SHARED quad rows[GROUP][4];

TEST(global_memory) { exercise((u8 *)(out + 32), in, out); }
TEST(shared_memory) { exercise((u8 *)rows[local], in, out); }

TEST(private_memory) {
  quad row[4];
  exercise((u8 *)row, in, out);
}

NOINLINE void exercise_generic(u8 *p, struct input in, u64 *out) { exercise(p, in, out); }

TEST(generic_memory) {
  quad row[4];
  u8 *choices[] = {(u8 *)row, (u8 *)rows[local], (u8 *)(out + 32)};
  exercise_generic(choices[in.key / 256 % 3], in, out);
}

static SHARED u64 tile[2][GROUP];

TEST(scan) {
  u32 side = 0;
  tile[0][local] = in.a;
  for (u32 step = 1; step < GROUP; step *= 2, side ^= 1) {
    barrier();
    tile[side ^ 1][local] = tile[side][local] + (local >= step ? tile[side][local - step] : 0);
  }
  barrier();
  PUT(tile[side][local]), PUT(tile[side][GROUP - 1 - local]), PUT(tile[side][in.key % GROUP]);
}

// accumulate applies operations whose outcome does not depend on their order to 32 words.
static inline __attribute__((always_inline)) void accumulate(u64 *w, struct input in) {
#define ALL(U, S, at)                                                                                            \
  __atomic_fetch_add((U *)&w[at], in.a, RELAXED), __atomic_fetch_sub((U *)&w[at + 1], in.b, RELAXED);            \
  __atomic_fetch_or((U *)&w[at + 2], in.a & in.b & 1ul << in.key % 64, RELAXED);                                 \
  __atomic_fetch_xor((U *)&w[at + 3], in.c, __ATOMIC_SEQ_CST);                                                   \
  __atomic_fetch_max((U *)&w[at + 4], in.a * 77, RELAXED);                                                       \
  __atomic_fetch_min((S *)&w[at + 5], in.a * 77, RELAXED), __atomic_fetch_max((S *)&w[at + 6], in.b * 77, RELAXED);
  ALL(u32, i32, 0)
  ALL(u64, i64, 7)
  __atomic_fetch_add((u8 *)&w[14] + in.key % 8, in.a, RELAXED);
  __atomic_fetch_add((u16 *)&w[15] + in.key % 4, in.a, RELAXED);
  __atomic_fetch_add((f32 *)&w[16], in.key % 16, RELAXED), __atomic_fetch_add((f64 *)&w[17], in.key, RELAXED);
  __atomic_fetch_max((f32 *)&w[18], in.key, RELAXED), __atomic_fetch_min((f64 *)&w[19], -1.0 - in.key, RELAXED);
  __atomic_fetch_add((u32 *)&w[20] + in.key % 16, 1, RELAXED), __atomic_fetch_add((u32 *)&w[28], 3, RELAXED);
  u64 seen = __atomic_load_n(&w[29], __ATOMIC_ACQUIRE);
  while (!__atomic_compare_exchange_n(&w[29], &seen, (seen + 1) * (in.key | 1) - 1, 0, __ATOMIC_ACQ_REL, RELAXED)) {}
}

// returned reports what each operation finds in a word that no other work-item touches.
static inline __attribute__((always_inline)) void returned(u64 *w, struct input in, u64 *out) {
#define RETURNED(U, S)                                                                                           \
  {                                                                                                              \
    U *p = (U *)w, expected = in.key & 1 ? in.c : in.b;                                                          \
    __atomic_store_n(p, in.a, __ATOMIC_RELEASE);                                                                 \
    PUT(__atomic_fetch_add(p, in.b, RELAXED)), PUT(__atomic_fetch_sub(p, in.c, RELAXED));                        \
    PUT(__atomic_fetch_and(p, ~in.b, RELAXED)), PUT(__atomic_fetch_or(p, in.c, RELAXED));                        \
    PUT(__atomic_fetch_xor(p, in.a, RELAXED)), PUT(__atomic_fetch_nand(p, in.b, RELAXED));                       \
    PUT(__atomic_fetch_min(p, in.c, RELAXED)), PUT(__atomic_fetch_max(p, in.b, RELAXED));                        \
    PUT(__atomic_fetch_min((S *)p, in.a, RELAXED)), PUT(__atomic_fetch_max((S *)p, in.c, RELAXED));              \
    PUT(__atomic_exchange_n(p, in.c, RELAXED));                                                                  \
    PUT(__atomic_compare_exchange_n(p, &expected, in.a, 0, RELAXED, RELAXED)), PUT(expected), PUT(*p);           \
  }
  RETURNED(u32, i32)
  RETURNED(u64, i64)
}

static SHARED u64 totals[32];

TEST(global_atomics) { accumulate(common, in), returned(out + 63, in, out); }

TEST(shared_atomics) {
  if (local < 32) totals[local] = 0;
  barrier();
  accumulate((u64 *)totals, in), returned((u64 *)&tile[0][local], in, out + 1);
  barrier();
  PUT(totals[local % 32]);
}

NOINLINE void atomics_generic(u64 *many, u64 *one, struct input in, u64 *out) {
  accumulate(many, in), returned(one, in, out);
}

TEST(generic_atomics) {
  u64 mine;
  u64 *choices[] = {&mine, (u64 *)&tile[0][local], out + 63};
  if (local < 32) totals[local] = 0;
  barrier();
  atomics_generic(in.key & 64 ? common : (u64 *)totals, choices[in.key % 3], in, out + 1);
  barrier();
  PUT(totals[local % 32]);
}

#ifdef __AMDGPU__
static inline u32 lane(u32 local) { return __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0)); }
static inline u64 ballot(u32 local, _Bool vote) { return __builtin_amdgcn_ballot_w64(vote); }
static inline u32 first(u32 local, u32 v) { return __builtin_amdgcn_readfirstlane(v); }
static inline u32 third(u32 local, u32 v) { return __builtin_amdgcn_readlane(v, 3); }
static inline u32 shuffle(u32 local, u32 v, u32 from) {
  return __builtin_amdgcn_ds_bpermute((local & 32 | from % 32) * 4, v); // CDNA reaches all 64 lanes
}
#else
static u32 lane(u32 local) { return local % WAVE; }

// exchange returns the v of a work-item, or 0 if the group has none of that number.
static u32 exchange(u32 local, u32 v, u32 from) {
  static u32 values[GROUP];
  values[local] = v, barrier();
  v = from < GROUP ? values[from] : 0, barrier();
  return v;
}

static u64 ballot(u32 local, _Bool vote) {
  static _Bool votes[2 * 64];
  u64 mask = 0;
  votes[local] = vote, barrier();
  for (u32 i = 0; i < WAVE; i++) mask |= (u64)votes[local - lane(local) + i] << i;
  barrier();
  return mask;
}

static u32 first(u32 local, u32 v) { return exchange(local, v, local - lane(local)); }
static u32 third(u32 local, u32 v) { return exchange(local, v, local - lane(local) + 3); }
static u32 shuffle(u32 local, u32 v, u32 from) { return exchange(local, v, local & ~31 | from % 32); }
#endif

TEST(lanes) {
  PUT(lane(local)), PUT(ballot(local, in.a < in.b)), PUT(ballot(local, 1)), PUT(first(local, in.key));
  PUT(third(local, in.key)), PUT(shuffle(local, in.key, in.a % 32));
  u32 total = in.key;
  for (u32 step = 16; step; step /= 2) total += shuffle(local, total, lane(local) ^ step);
  PUT(total);
}

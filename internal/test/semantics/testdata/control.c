#include "kernel.h"

BOTH(nested_loops) {
  u32 sum = 0;
  for (u32 i = 0; i < in.key % 7; i++) {
    for (u32 j = i; j < 9; j++) {
      if (in.a >> (i + j) & 1) continue;
      if ((in.b >> j & 7) == 5) break;
      if ((in.c >> (i * j) & 31) == 9) goto done;
      sum = sum * 31 + i * j;
    }
    sum ^= i << 20;
  }
  sum++;
done:
  PUT(sum);
}

BOTH(loops) {
  u32 steps = 0;
  for (u64 n = in.key % 1000 + 1; n != 1 && steps < 60; steps++) n = n & 1 ? 3 * n + 1 : n / 2;
  PUT(steps);
  if (in.key % 3 == 0) return;
  _Bool flag = in.a & 1, other = in.b & 1; // lane masks that live across divergent iterations
  for (u32 i = in.key % 5; i < 6; i++) {
    _Bool next = flag ^ (in.c >> i & 1);
    flag = other, other = next;
  }
  PUT(flag), PUT(other);
}

BOTH(switches) {
  u64 state = in.a;
  for (u32 program = in.key; program; program >>= 4) {
    switch (program & 15) {
      case 0: state += in.b; break;
      case 1: state ^= state >> 7; // falls through
      case 2: state *= 0x9e3779b97f4a7c15; break;
      case 3: case 4: state = ~state; continue;
      case 5: PUT(state); break;
      case 7: if (state & 1) return; break;
      case 9: state = __builtin_popcountl(state); break;
      case 12: state /= (u16)in.c | 1; break;
      default: state -= program;
    }
    state++;
  }
  PUT(state);
}

TEST(irreducible) {
  u32 x = in.key, n = 0;
  if (x & 1) goto second;
first:
  x = x * 5 + 1, n++;
second:
  x ^= x >> 3, n += 2;
  if (n < 40 && x % 4) goto first;
  PUT(x), PUT(n);
}

BOTH(private_arrays) {
  u32 words[12];
  u8 bytes[37];
  i16 halves[21];
  f64 doubles[70];
  for (u32 i = 0; i < 12; i++) words[i] = in.a >> i;
  for (u32 i = 0; i < 37; i++) bytes[i] = in.b >> i;
  for (u32 i = 0; i < 21; i++) halves[i] = in.c >> i;
  for (u32 i = 0; i < 70; i++) doubles[i] = i + in.key;
  for (u32 i = 0, k = in.key; i < 6; i++, k = k * 69069 + 1) {
    words[k % 12] += bytes[k % 37]++, halves[k % 21] -= (i8)bytes[k / 8 % 37], doubles[k % 70] *= halves[k / 4 % 21];
    PUT(words[k / 16 % 12]), PUT(halves[k % 21]), PUT(doubles[k % 70]);
  }
  u64 unaligned;
  __builtin_memcpy(&unaligned, bytes + in.key % 29, 8);
  PUT(unaligned);
}

BOTH(indexed_registers) {
  VECTOR(u32, 16) words;
  VECTOR(f64, 16) doubles;
  for (u32 i = 0; i < 16; i++) words[i] = in.a >> i, doubles[i] = in.key + i;
  for (u32 i = 0; i < 3; i++) {
    words[(in.key >> 4 * i) % 16] += words[(in.b >> i) % 16], doubles[(group + i) % 16] -= doubles[in.c % 16];
    PUT(words[(in.c + i) % 16]), PUT(doubles[(in.key + i) % 16]);
  }
}

struct record {
  u8 tag;
  i16 small[3];
  f64 value;
  u32 low : 5, high : 19;
  i32 delta : 7;
  u64 table[20];
};

NOINLINE struct record advance(struct record r, u32 k) {
  r.tag += k, r.small[k % 3] ^= k, r.value += r.delta, r.low = r.high, r.high += k, r.delta = k >> 9;
  r.table[k % 20] += r.table[k / 32 % 20] + k;
  return r;
}

TEST(structures) {
  struct record r = {in.a, {in.b, in.c}, in.key, in.a, in.b, in.c, {in.a, in.b, in.c}};
  for (u32 i = 0; i <= in.key % 3; i++) r = advance(r, in.key >> i);
  PUT(r.tag), PUT(r.small[in.key % 3]), PUT(r.value), PUT((u32)r.low), PUT((u32)r.high), PUT((i32)r.delta);
  for (u32 i = 0; i < 20; i++) PUT(r.table[i]);
}

NOINLINE u32 fibonacci(u32 n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
NOINLINE u64 odd(u64 *trail, u32 n);

NOINLINE u64 even(u64 *trail, u32 n) {
  u64 here[2] = {trail[n & 1] * 3, n};
  return n ? odd(here, n - 1) + here[0] : trail[0];
}

NOINLINE u64 odd(u64 *trail, u32 n) { return n ? even(trail, n - 1) ^ ++trail[0] : 7; }

BOTH(recursion) {
  u64 start[2] = {in.a, in.b};
  PUT(fibonacci(in.key % 7)), PUT(even(start, in.key % 6));
}

NOINLINE u64 sum(u64 a, u64 b) { return a + b; }
NOINLINE u64 product(u64 a, u64 b) { return a * b; }
NOINLINE u64 nested(u64 a, u64 b) { return a & 1 ? sum(a, b) : product(b, b); }
NOINLINE u64 apply(u64 (*f)(u64, u64), u64 a) { return f(a, 3); }
u64 (*operations[])(u64, u64) = {sum, product, nested};

BOTH(function_pointers) {
  PUT(operations[in.key % 3](in.a, in.b));
  if (in.key & 8) PUT(apply(operations[in.key / 16 % 3], in.c));
}

NOINLINE u64 variadic(int n, ...) {
  __builtin_va_list list;
  __builtin_va_start(list, n);
  u64 total = 0;
  while (n--) total = total * 3 + __builtin_va_arg(list, u32) + (u64)__builtin_va_arg(list, f64);
  __builtin_va_end(list);
  return total;
}

NOINLINE u32 dynamic_stack(u32 n, u32 k) {
  volatile u32 array[n];
  for (u32 i = 0; i < n; i++) array[i] = i * k;
  return array[k % n] + fibonacci(n % 4);
}

TEST(stacks) {
  PUT(variadic(in.key % 3, (u32)in.a, 2.5, (u32)in.b, (f64)in.key)), PUT(dynamic_stack(in.key % 9 + 1, in.a));
}

// More live values than a wave has registers.
TEST(spills) {
  VECTOR(u64, 16) v[9];
#pragma unroll
  for (u32 i = 0; i < 9; i++) __builtin_memcpy(&v[i], &all[(in.key + i) % (ITEMS - 2)], sizeof v[i]);
  PUT(operations[in.key % 3](in.a, in.b));
  VECTOR(u64, 16) total = 0;
#pragma unroll
  for (u32 i = 0; i < 9; i++) total = (total ^ v[i]) + out[-1];
  for (u32 i = 0; i < 16; i++) PUT(total[i]);
}

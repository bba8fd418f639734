// Runs the kernels of one source on the host: host < inputs > results.
// For each it writes a struct header, then the memory that it leaves with waves of 32 lanes, and of 64.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#include "difftest.h"

enum { MAX_KERNELS = 256, MAX_GROUP = 1024, STACK = 1 << 17 };

struct header {
  char name[64];
  u32 bytes, group[3], grid[3];
};

static struct kernel kernels[MAX_KERNELS], *kernel;
static int kernel_count;
static struct inputs inputs ALIGNED;
static u8 *memory;

// Each work-item of a group is a coroutine, and a barrier switches to the next.
static ucontext_t scheduler, items[MAX_GROUP];
static char stacks[MAX_GROUP][STACK];
static u32 item, group_size, finished;
static bool used_lanes;
struct place place;

static void fail(const char *why) {
  fprintf(stderr, "%s\n", why);
  exit(1);
}

void enlist(struct kernel k) {
  if (kernel_count == MAX_KERNELS) fail("too many kernels");
  if (k.group[0] * k.group[1] * k.group[2] > MAX_GROUP) fail("a group is too large");
  kernels[kernel_count++] = k;
}

void BARRIER(void) { swapcontext(&items[item], &scheduler); }

// publish returns the x of each lane of the wave. They last until the next barrier.
static const u32 *publish(u32 x) {
  static u32 values[MAX_GROUP];
  used_lanes = 1;
  BARRIER(), values[item] = x, BARRIER();
  return values + item - place.lane;
}

static bool exists(u32 lane) { return item - place.lane + lane < group_size; }

u32 read_lane(u32 x, u32 lane) {
  const u32 *values = publish(x);
  return exists(lane) ? values[lane] : 0;
}

u64 BALLOT(bool vote) {
  const u32 *votes = publish(vote);
  u64 mask = 0;
  for (u32 lane = 0; lane < place.wave && exists(lane); lane++) mask |= (u64)votes[lane] << lane;
  return mask;
}

// source returns the place in a row of 16 lanes that place i reads. It may be outside the row.
static u32 source(u32 control, u32 i) {
  u32 n = control & 15;
  if (control < 0x100) return i & 12 | control >> i % 4 * 2 & 3;  // quad_perm
  if (control < 0x110) return i + n;                              // row_shl
  if (control < 0x120) return i - n;                              // row_shr
  if (control < 0x130) return (i - n) % 16;                       // row_ror
  return control == 0x140 ? i ^ 15 : i ^ 7;                       // row_mirror, row_half_mirror
}

u32 DPP(u32 old, u32 x, u32 control, u32 rows, u32 banks, bool zero) {
  const u32 *values = publish(x);
  u32 row = place.lane / 16, i = place.lane % 16, from = source(control, i);
  if (!(rows >> row & banks >> i / 4 & 1)) return old;
  if (from < 16 && exists(row * 16 + from)) return values[row * 16 + from];
  return zero ? 0 : old;
}

// The sum is exact in 113 bits, so it is rounded once.
f16 fma_f16(f16 a, f16 b, f16 c) {
#ifdef __x86_64__
  return (f16)((__float128)a * b + c);
#else
  return E(fma)(a, b, c);
#endif
}

f64 least(f64 a, f64 b, f64 unused) { return b != b || a < b || (a == b && __builtin_signbit(a)) ? a : b; }
f64 greatest(f64 a, f64 b, f64 unused) { return -least(-a, -b, unused); }

static void run_item(void) {
  struct arguments *a = &inputs.arguments;
  kernel->body(&inputs, memory, a->a32, a->a8, a->a16, a->a64, a->af32, a->af16, a->af64);
  finished++;
}

static void run_group(void) {
  u32 width = EXTENT(place.group.x, kernel->group[0], kernel->grid[0]);
  u32 height = EXTENT(place.group.y, kernel->group[1], kernel->grid[1]);
  group_size = width * height * EXTENT(place.group.z, kernel->group[2], kernel->grid[2]);
  for (u32 i = 0; i < group_size; i++) {
    getcontext(&items[i]);
    items[i].uc_stack = (stack_t){.ss_sp = stacks[i], .ss_size = STACK};
    items[i].uc_link = &scheduler;
    makecontext(&items[i], run_item, 0);
  }
  for (finished = 0; finished < group_size;) {
    if (finished > 0) fail("some work-items of a group missed a barrier");
    for (item = 0; item < group_size; item++) {
      place.local.x = item % width, place.local.y = item / width % height, place.local.z = item / width / height;
      place.lane = item % place.wave;
      swapcontext(&scheduler, &items[item]);
    }
  }
}

static void run_grid(u32 wave) {
  memset(memory, 0, kernel->bytes);
  place.wave = wave;
  for (place.group.z = 0; place.group.z * kernel->group[2] < kernel->grid[2]; place.group.z++)
    for (place.group.y = 0; place.group.y * kernel->group[1] < kernel->grid[1]; place.group.y++)
      for (place.group.x = 0; place.group.x * kernel->group[0] < kernel->grid[0]; place.group.x++) run_group();
}

int main(void) {
  if (fread(&inputs, sizeof inputs, 1, stdin) != 1) fail("too few inputs");
  for (kernel = kernels; kernel < kernels + kernel_count; kernel++) {
    struct header header = {.bytes = kernel->bytes};
    snprintf(header.name, sizeof header.name, "%s", kernel->name);
    memcpy(header.group, kernel->group, sizeof header.group);
    memcpy(header.grid, kernel->grid, sizeof header.grid);
    fwrite(&header, sizeof header, 1, stdout);

    if (!(memory = realloc(memory, kernel->bytes))) fail("out of memory");
    used_lanes = 0;
    run_grid(32);
    fwrite(memory, kernel->bytes, 1, stdout);
    if (used_lanes) run_grid(64);
    fwrite(memory, kernel->bytes, 1, stdout);
  }
  return 0;
}

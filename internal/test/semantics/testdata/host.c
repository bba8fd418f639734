// Runs the tests of one source on the host: host WAVE_SIZE < inputs > results.
// For each test it writes the name on a line, then the memory that the kernel should leave.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#include "kernel.h"

enum { STACK = 1 << 16 };

static struct test {
  const char *name;
  void (*body)(PARAMETERS);
  u32 (*index)(u32 local, u32 group);
} tests[128], *test;
static int test_count;

static struct input inputs[ITEMS];
static u64 memory[COMMON + ITEMS * RESULTS];

// Each work-item of a group is a coroutine, and a barrier switches to the next.
static ucontext_t scheduler, items[GROUP];
static char stacks[GROUP][STACK];
static u32 local, group, running;
u32 wave_size;

void enlist(const char *name, void (*body)(PARAMETERS), u32 (*index)(u32, u32)) {
  tests[test_count++] = (struct test){name, body, index};
}

void barrier(void) { swapcontext(&items[local], &scheduler); }

static void run_item(void) {
  u64 *out = memory + COMMON + (group * GROUP + local) * RESULTS;
  test->body(inputs, inputs[test->index(local, group)], out, memory, local, group);
  running--;
}

static void run_group(void) {
  for (u32 i = 0; i < GROUP; i++) {
    getcontext(&items[i]);
    items[i].uc_stack = (stack_t){.ss_sp = stacks[i], .ss_size = STACK};
    items[i].uc_link = &scheduler;
    makecontext(&items[i], run_item, 0);
  }
  for (running = GROUP; running > 0;)
    for (local = 0; local < GROUP; local++) swapcontext(&scheduler, &items[local]);
}

int main(int argc, char **argv) {
  if (argc != 2 || fread(inputs, sizeof inputs, 1, stdin) != 1) return 1;
  wave_size = atoi(argv[1]);
  for (test = tests; test < tests + test_count; test++) {
    memset(memory, 0, sizeof memory);
    for (group = 0; group < GROUPS; group++) run_group();
    puts(test->name);
    fwrite(memory, sizeof memory, 1, stdout);
  }
  return 0;
}

// Mistakes with packets, signals and waits, in raw HSA. Usage: protocol KERNELS CASE faulty|correct
#include <fcntl.h>
#include <hsa/hsa_ext_amd.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : (printf("line %d: %s\n", __LINE__, #condition), exit(1)))
#define OK(call) CHECK((call) == HSA_STATUS_SUCCESS)

enum { RING_SIZE = 64, BARRIER_BIT = 1 << HSA_PACKET_HEADER_BARRIER, LONG_ROUNDS = 200000 };

typedef union {
  hsa_kernel_dispatch_packet_t dispatch;
  hsa_barrier_and_packet_t barrier;
  uint32_t words[16];
} packet;

static bool faulty;
static hsa_agent_t cpu, gpu;
static hsa_amd_memory_pool_t pool;
static hsa_executable_t executable;
static hsa_queue_t *queue, *other_queue;
static long *cells;

static hsa_status_t sort_agent(hsa_agent_t agent, void *unused) {
  hsa_device_type_t type;
  OK(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type));
  *(type == HSA_DEVICE_TYPE_CPU ? &cpu : &gpu) = agent;
  return HSA_STATUS_SUCCESS;
}

static hsa_status_t keep_pool(hsa_amd_memory_pool_t first, void *unused) { return pool = first, HSA_STATUS_INFO_BREAK; }

static long *allocate(void) {
  void *p;
  OK(hsa_amd_memory_pool_allocate(pool, 256, 0, &p));
  return memset(p, 0, 256);
}

static void start(const char *kernels) {
  hsa_code_object_reader_t reader;
  OK(hsa_init());
  OK(hsa_iterate_agents(sort_agent, NULL));
  hsa_amd_agent_iterate_memory_pools(cpu, keep_pool, NULL);
  OK(hsa_code_object_reader_create_from_file(open(kernels, O_RDONLY), &reader));
  OK(hsa_executable_create_alt(HSA_PROFILE_BASE, HSA_DEFAULT_FLOAT_ROUNDING_MODE_NEAR, NULL, &executable));
  OK(hsa_executable_load_agent_code_object(executable, gpu, reader, NULL, NULL));
  OK(hsa_executable_freeze(executable, NULL));
  OK(hsa_queue_create(gpu, RING_SIZE, HSA_QUEUE_TYPE_MULTI, NULL, NULL, 0, 0, &queue));
  OK(hsa_queue_create(gpu, RING_SIZE, HSA_QUEUE_TYPE_MULTI, NULL, NULL, 0, 0, &other_queue));
  cells = allocate();
}

static hsa_signal_t new_signal(void) {
  hsa_signal_t signal;
  OK(hsa_signal_create(1, 0, NULL, &signal));
  return signal;
}

static int64_t wait_at_most(hsa_signal_t signal, uint64_t ticks) {
  return hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_EQ, 0, ticks, HSA_WAIT_STATE_BLOCKED);
}

static int64_t wait_for(hsa_signal_t signal) { return wait_at_most(signal, UINT64_MAX); }

static void await_first_taken(hsa_queue_t *q) {
  while (hsa_queue_load_read_index_scacquire(q) == 0) usleep(100);
}

static void await(hsa_signal_t signal) { CHECK(wait_for(signal) == 0); }

static packet dispatch(const char *name, void *first, void *second, long third) {
  long *args = allocate();
  args[0] = (long)first, args[1] = (long)second, args[2] = third;
  packet p = {.dispatch = {
      .header = HSA_PACKET_TYPE_KERNEL_DISPATCH | BARRIER_BIT, .setup = 1,
      .workgroup_size_x = 1, .workgroup_size_y = 1, .workgroup_size_z = 1,
      .grid_size_x = 1, .grid_size_y = 1, .grid_size_z = 1,
      .kernarg_address = args, .completion_signal = new_signal()}};
  hsa_executable_symbol_t symbol;
  OK(hsa_executable_get_symbol_by_name(executable, name, &gpu, &symbol));
#define ASK(what, field) \
  OK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_##what, &p.dispatch.field))
  ASK(KERNEL_OBJECT, kernel_object);
  ASK(KERNEL_GROUP_SEGMENT_SIZE, group_segment_size);
  ASK(KERNEL_PRIVATE_SEGMENT_SIZE, private_segment_size);
  return p;
}

static packet increment(int to, int from, long rounds) {
  return dispatch("increment.kd", cells + to, cells + from, rounds);
}

static packet barrier(hsa_signal_t dependency) {
  return (packet){.barrier = {
      .header = HSA_PACKET_TYPE_BARRIER_AND | BARRIER_BIT, .dep_signal = {dependency},
      .completion_signal = new_signal()}};
}

static hsa_signal_t done(packet p) { return p.dispatch.completion_signal; }

static packet *slot(hsa_queue_t *q, uint64_t index) { return (packet *)q->base_address + index % q->size; }

static uint64_t claim(hsa_queue_t *q) {
  uint64_t index = hsa_queue_add_write_index_relaxed(q, 1);
  while (index - hsa_queue_load_read_index_scacquire(q) >= q->size) usleep(100);
  return index;
}

static void write_body(packet *to, const packet *p) { memcpy(to->words + 1, p->words + 1, 60); }
static void write_header(packet *to, const packet *p) { __atomic_store_n(to->words, p->words[0], __ATOMIC_RELEASE); }
static void fill(packet *to, const packet *p) { write_body(to, p), write_header(to, p); }
static void ring(hsa_queue_t *q, uint64_t index) { hsa_signal_store_screlease(q->doorbell_signal, index); }

static hsa_signal_t submit(hsa_queue_t *q, packet p) {
  uint64_t index = claim(q);
  fill(slot(q, index), &p);
  ring(q, index);
  return done(p);
}

// Holds back the queue until the signal that it returns is zero.
static hsa_signal_t close_gate(void) {
  hsa_signal_t gate = new_signal();
  submit(queue, barrier(gate));
  return gate;
}

static void drain(void) { await(submit(queue, barrier((hsa_signal_t){0}))); }

// Has the queue's first packets over with, which are the most closely watched.
static void warm_up(void) {
  for (int i = 0; i < 100; i++) drain();
}

// Packets that are wrong.

#define FIELD_CASE(name, make, mistake) \
  static void name(void) {              \
    packet p = make;                    \
    if (faulty) mistake;                \
    await(submit(queue, p));            \
  }

static void misalign(packet *p) {
  p->dispatch.kernarg_address = memmove((char *)p->dispatch.kernarg_address + 8, p->dispatch.kernarg_address, 24);
}

#define INCREMENT increment(0, 1, 0)
#define TILED dispatch("tiled.kd", NULL, NULL, 0)
FIELD_CASE(bad_type, INCREMENT, p.dispatch.header = 9)
FIELD_CASE(bad_kernel_object, INCREMENT, p.dispatch.kernel_object += 8)
FIELD_CASE(reserved_bits, INCREMENT, p.dispatch.header |= 1 << 14)
FIELD_CASE(fence_scope, INCREMENT, p.dispatch.header |= 3 << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE)
FIELD_CASE(reserved_field, barrier((hsa_signal_t){0}), p.barrier.reserved1 = 256)
FIELD_CASE(unused_dimension, TILED, p.dispatch.grid_size_y = 4)
FIELD_CASE(empty_grid, INCREMENT, p.dispatch.grid_size_x = 0)
FIELD_CASE(large_group, TILED, p.dispatch.workgroup_size_x = p.dispatch.grid_size_x = 128)
FIELD_CASE(small_group_segment, TILED, p.dispatch.group_segment_size = 0)
FIELD_CASE(small_private_segment, INCREMENT, p.dispatch.private_segment_size = 0)
FIELD_CASE(misaligned_arguments, INCREMENT, misalign(&p))
FIELD_CASE(unmapped_arguments, INCREMENT, p.dispatch.kernarg_address = &p)

// Slots that are valid too soon. The first two have nothing between their stores.

static void cleared_slot(void) {
  packet p = INCREMENT;
  uint64_t index = claim(queue);
  memset(slot(queue, index)->words + !faulty, 0, faulty ? 64 : 60);
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  fill(slot(queue, index), &p);
  ring(queue, index);
  await(done(p));
}

static void header_first(void) {
  packet p = INCREMENT;
  uint64_t index = claim(queue);
  if (faulty) write_header(slot(queue, index), &p);
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  fill(slot(queue, index), &p);
  ring(queue, index);
  await(done(p));
}

static void clear_late(void (*pause)(void)) {
  warm_up();
  usleep(10000); // The queue falls asleep, and so does not take the slot.
  packet p = INCREMENT;
  uint64_t index = claim(queue);
  if (faulty) memset(slot(queue, index), 0, 64);
  pause();
  fill(slot(queue, index), &p);
  ring(queue, index);
  await(done(p));
}

static void call(void) { hsa_queue_load_read_index_relaxed(other_queue); }
static void doze(void) { usleep(200000); }
static void cleared_around_call(void) { clear_late(call); }
static void cleared_around_sleep(void) { clear_late(doze); }

static void arguments_late(void) {
  packet p = INCREMENT;
  long *rounds = (long *)p.dispatch.kernarg_address + 2;
  uint64_t index = claim(queue);
  if (!faulty) *rounds = 5;
  fill(slot(queue, index), &p);
  call();
  *rounds = 5;
  ring(queue, index);
  await(done(p));
}

// Whole packets may be copied in behind a slot that is still INVALID.
static void batch(void) {
  packet first = increment(1, 0, 0), second = increment(2, 1, 0);
  uint64_t index = hsa_queue_add_write_index_relaxed(queue, 2);
  if (faulty) write_header(slot(queue, index), &first);
  memset(slot(queue, index + 1), 0, 64);
  call();
  *slot(queue, index + 1) = second;
  fill(slot(queue, index), &first);
  ring(queue, index + 1);
  await(done(second));
  CHECK(cells[2] == 2);
}

// What lies between a claim and its doorbell must happen once, whatever is done to watch it.
static void side_effects(void) {
  volatile long *shared = mmap(NULL, 8, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  int ends[2];
  char bytes[2];
  CHECK(pipe(ends) == 0);
  packet p = INCREMENT;
  uint64_t index = claim(queue);
  if (faulty) memset(slot(queue, index), 0, 64);
  CHECK(write(ends[1], "x", 1) == 1);
  fill(slot(queue, index), &p);
  ++*shared;
  ring(queue, index);
  await(done(p));
  CHECK(*shared == 1 && read(ends[0], bytes, 2) == 1);
}

static void *produce(void *cell) {
  enum { ROUNDS = 20, BURST = 24 };
  for (int round = 0; round < ROUNDS; round++) {
    packet burst[BURST];
    for (int i = 0; i < BURST; i++) submit(queue, burst[i] = dispatch("increment.kd", cell, cell, 0));
    for (int i = 0; i < BURST; i++) {
      await(done(burst[i]));
      OK(hsa_signal_destroy(done(burst[i])));
      OK(hsa_amd_memory_pool_free(burst[i].dispatch.kernarg_address));
    }
  }
  CHECK(*(long *)cell == ROUNDS * BURST);
  return NULL;
}

// Together they fill the ring, and ring its doorbell out of order. There is no faulty twin.
static void many_producers(void) {
  pthread_t threads[4];
  for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, produce, cells + i);
  for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
}

// Packets and arguments that change.

static void packet_changed(void) {
  hsa_signal_t gate = close_gate();
  packet p = INCREMENT;
  submit(queue, p);
  if (faulty) slot(queue, 1)->dispatch.grid_size_x = 2;
  hsa_signal_store_screlease(gate, 0);
  await(done(p));
}

static void completion_set_late(void) {
  packet p = INCREMENT;
  hsa_signal_t late = done(p);
  if (faulty) p.dispatch.completion_signal.handle = 0;
  submit(queue, p);
  if (faulty) slot(queue, 0)->dispatch.completion_signal = late;
  drain();
}

static void arguments_reused(void) {
  packet p = INCREMENT;
  submit(queue, p);
  if (!faulty) await(done(p));
  ((long **)p.dispatch.kernarg_address)[0] = cells + 2;
  await(done(p));
}

static void await_start(void) {
  while (!__atomic_load_n(cells, __ATOMIC_ACQUIRE)) usleep(100);
}

static packet spinner(void) { return cells[1] = 1, dispatch("spin.kd", cells, cells + 1, 0); }
static void release_spinner(void) { __atomic_store_n(cells + 1, 0, __ATOMIC_RELEASE); }

static void arguments_changed_in_flight(void) {
  packet p = spinner();
  submit(queue, p);
  await_start();
  if (faulty) *(long *)p.dispatch.kernarg_address = 0;
  release_spinner();
  await(done(p));
}

static void overrun(void) {
  hsa_signal_t gate = close_gate();
  await_first_taken(queue);
  for (int i = 0; i < RING_SIZE; i++) submit(queue, barrier((hsa_signal_t){0}));
  packet p = barrier((hsa_signal_t){0});
  if (!faulty) hsa_signal_store_screlease(gate, 0);
  uint64_t index = faulty ? hsa_queue_add_write_index_relaxed(queue, 1) : claim(queue);
  fill(slot(queue, index), &p);
  ring(queue, index);
  if (!faulty) await(done(p));
}

// Signals.

static void destroyed_completion(void) {
  hsa_signal_t signal = submit(queue, INCREMENT);
  if (!faulty) await(signal);
  OK(hsa_signal_destroy(signal));
  drain();
  CHECK(cells[0] == 1);
}

static void destroyed_while_running(void) {
  hsa_signal_t signal = submit(queue, spinner());
  await_start();
  if (faulty) OK(hsa_signal_destroy(signal));
  release_spinner();
  drain();
}

static void destroyed_dependency(void) {
  hsa_signal_t gate = close_gate(), first = submit(queue, INCREMENT), second = submit(other_queue, barrier(first));
  if (faulty) OK(hsa_signal_destroy(first));
  hsa_signal_store_screlease(gate, 0);
  await(second);
  if (!faulty) OK(hsa_signal_destroy(first));
}

static void destroyed_under_copy(void) {
  hsa_signal_t gate = new_signal(), copied = new_signal();
  OK(hsa_amd_memory_async_copy(cells, cpu, cells + 1, cpu, 8, 1, &gate, copied));
  if (faulty) OK(hsa_signal_destroy(copied));
  hsa_signal_store_screlease(gate, 0);
  if (!faulty) await(copied);
}

static void *waiter(void *signal) { return wait_for(*(hsa_signal_t *)signal), NULL; }

static void destroyed_under_waiter(void) {
  pthread_t thread;
  hsa_signal_t signal = new_signal();
  pthread_create(&thread, NULL, waiter, &signal);
  doze();
  if (faulty) OK(hsa_signal_destroy(signal));
  if (!faulty) hsa_signal_store_screlease(signal, 0);
  pthread_join(thread, NULL);
}

static void destroyed_twice(void) {
  hsa_signal_t signal = new_signal();
  OK(hsa_signal_destroy(signal));
  if (faulty) CHECK(hsa_signal_destroy(signal) == HSA_STATUS_ERROR_INVALID_SIGNAL);
}

static void used_after_destroy(void) {
  for (int i = 0; i < 2000; i++) { // Handles come round again.
    hsa_signal_t signal = new_signal();
    hsa_signal_store_relaxed(signal, 2);
    OK(hsa_signal_destroy(signal));
    if (faulty) hsa_signal_store_relaxed(signal, 3);
  }
}

// Waits.

static hsa_signal_t make_cycle(void) {
  packet first = increment(0, 1, 0), second = increment(2, 3, 0);
  submit(queue, barrier(done(second)));
  submit(queue, first);
  submit(other_queue, barrier(done(first)));
  return submit(other_queue, second);
}

static void *break_cycle(void *signal) {
  sleep(2);
  hsa_signal_store_screlease(*(hsa_signal_t *)signal, 0);
  return NULL;
}

// The twin has the same cycle, for longer than it takes to find one, and a thread that breaks it.
static void cycle(void) {
  pthread_t thread;
  hsa_signal_t last = make_cycle();
  if (!faulty) pthread_create(&thread, NULL, break_cycle, &last);
  await(last);
}

static void cycle_behind_join(void) {
  pthread_t thread;
  hsa_signal_t last = faulty ? make_cycle() : submit(queue, INCREMENT);
  pthread_create(&thread, NULL, waiter, &last);
  pthread_join(thread, NULL);
}

static volatile hsa_signal_value_t *alarmed;
static void on_alarm(int number) { *alarmed = 0; }

static void never_signalled(void) {
  hsa_signal_t awaited = new_signal();
  OK(hsa_amd_signal_value_pointer(awaited, &alarmed));
  if (!faulty) signal(SIGALRM, on_alarm), alarm(2);
  await(awaited);
}

static void value_polled(void) {
  packet first = increment(1, 0, 0);
  volatile hsa_signal_value_t *value;
  if (!faulty) OK(hsa_amd_signal_value_pointer(done(first), &value));
  submit(queue, first);
  while (!faulty && __atomic_load_n(value, __ATOMIC_ACQUIRE) != 0) sched_yield();
  await(submit(other_queue, increment(2, 1, 0)));
  await(done(first));
}

// The value follows the kind in amd_signal_t. The faulty twin only gives the work time to finish.
static void handle_polled(void) {
  hsa_signal_t first = new_signal();
  OK(hsa_amd_memory_async_copy(cells + 1, cpu, cells, cpu, 8, 0, NULL, first));
  if (faulty) usleep(200000);
  while (!faulty && __atomic_load_n((int64_t *)first.handle + 1, __ATOMIC_ACQUIRE) != 0) sched_yield();
  await(submit(other_queue, increment(2, 1, 0)));
  await(first);
}

static bool wait_in_handler(hsa_signal_value_t value, void *signals) {
  if (faulty) await(((hsa_signal_t *)signals)[0]);
  if (!faulty) sleep(1);
  hsa_signal_store_screlease(((hsa_signal_t *)signals)[1], 0);
  return false;
}

// As a HIP callback does that waits for its own stream.
static void handler_waits(void) {
  hsa_signal_t first = submit(queue, INCREMENT), gate = close_gate(), signals[] = {submit(queue, INCREMENT), gate};
  OK(hsa_amd_signal_async_handler(first, HSA_SIGNAL_CONDITION_EQ, 0, wait_in_handler, signals));
  await(signals[0]);
}

// Neither twin is ended, since the host goes on by itself. The cycle is noted if it lasts.
static void cycle_with_timeouts(void) {
  hsa_signal_t last = make_cycle();
  for (int i = 0; i < (faulty ? 70 : 10); i++) {
    wait_at_most(last, 100000000);
  }
}

static void never_rung(void) {
  packet p = INCREMENT;
  uint64_t index = claim(queue);
  fill(slot(queue, index), &p);
  if (!faulty) ring(queue, index);
  await(done(p));
}

// Spins for long, and asks why if it is "faulty".
static void long_wait(void) {
  hsa_signal_t spun = submit(queue, spinner()), after = submit(other_queue, barrier(spun));
  await_start();
  if (faulty) {
    // The checks hold a queue's first packets back until the host waits, and the barrier has to have begun.
    await_first_taken(other_queue);
    wait_at_most(after, 300000000);
    raise(SIGUSR1);
  }
  sleep(1);
  release_spinner();
  await(after);
}

// Orders that only chaos upsets.

static void across_queues(long first_rounds, long second_rounds) {
  packet first = increment(1, 0, first_rounds), second = increment(2, 1, second_rounds);
  submit(queue, first);
  if (!faulty) submit(other_queue, barrier(done(first)));
  await(submit(other_queue, second));
  await(done(first));
  CHECK(cells[2] == 2);
}

static void short_then_long(void) { across_queues(0, LONG_ROUNDS); }
static void long_then_short(void) { across_queues(LONG_ROUNDS, 0); }

static void barrier_bit(void) {
  packet first = increment(1, 0, 0), second = increment(2, 1, 0);
  if (faulty) second.dispatch.header &= ~BARRIER_BIT;
  submit(queue, first);
  await(submit(queue, second));
  await(done(first));
  CHECK(cells[2] == 2);
}

static void copy_then_kernel(void) {
  hsa_signal_t copied = new_signal();
  packet p = increment(2, 1, 0);
  cells[0] = 1;
  OK(hsa_amd_memory_async_copy(cells + 1, cpu, cells, cpu, 8, 0, NULL, copied));
  if (!faulty) submit(queue, barrier(copied));
  await(submit(queue, p));
  await(copied);
  CHECK(cells[2] == 2);
}

// The doorbell does not hold a packet back.
static void input_after_header(void) {
  packet p = increment(1, 0, 0);
  if (!faulty) cells[0] = 1;
  uint64_t index = claim(queue);
  fill(slot(queue, index), &p);
  wait_at_most(done(p), 150000000);
  cells[0] = 1;
  ring(queue, index);
  await(done(p));
  CHECK(cells[1] == 2);
}

#define CASE(name) {#name, name}

static const struct {
  const char *name;
  void (*run)(void);
} cases[] = {
    CASE(bad_type), CASE(bad_kernel_object), CASE(reserved_bits), CASE(fence_scope), CASE(reserved_field),
    CASE(unused_dimension), CASE(empty_grid), CASE(large_group), CASE(small_group_segment), CASE(small_private_segment),
    CASE(misaligned_arguments), CASE(unmapped_arguments), CASE(cleared_slot), CASE(header_first),
    CASE(cleared_around_call), CASE(cleared_around_sleep), CASE(arguments_late), CASE(batch), CASE(side_effects),
    CASE(packet_changed), CASE(completion_set_late), CASE(arguments_reused), CASE(arguments_changed_in_flight),
    CASE(overrun), CASE(destroyed_completion), CASE(destroyed_while_running), CASE(destroyed_dependency),
    CASE(destroyed_under_copy), CASE(destroyed_under_waiter), CASE(destroyed_twice), CASE(used_after_destroy),
    CASE(cycle), CASE(cycle_behind_join), CASE(never_signalled), CASE(never_rung), CASE(handler_waits),
    CASE(cycle_with_timeouts), CASE(long_wait), CASE(many_producers), CASE(value_polled), CASE(handle_polled),
    CASE(short_then_long), CASE(long_then_short), CASE(barrier_bit), CASE(copy_then_kernel), CASE(input_after_header),
};

int main(int argc, char **argv) {
  CHECK(argc == 4);
  faulty = strcmp(argv[3], "faulty") == 0;
  start(argv[1]);
  size_t i = 0;
  while (strcmp(cases[i].name, argv[2]) != 0) CHECK(++i < sizeof cases / sizeof *cases);
  cases[i].run();
  puts("PASS");
}

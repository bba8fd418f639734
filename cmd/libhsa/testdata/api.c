// Uses the library as a client does, through AMD's headers. Usage: api SCENARIO CODE_OBJECT
#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <hsa/hsa_ven_amd_loader.h>
#include <sys/stat.h>

#include "client.h"

static void lifetime(void) {
  const char *text;
  hsa_signal_t signal;
  FAILS(NOT_INITIALIZED, hsa_shut_down());
  FAILS(NOT_INITIALIZED, hsa_signal_create(0, 0, NULL, &signal));
  OK(hsa_status_string(HSA_STATUS_ERROR_INVALID_AGENT, &text));
  CHECK(strstr(text, "HSA_STATUS_ERROR_INVALID_AGENT"));
  FAILS(INVALID_ARGUMENT, hsa_status_string(0x7777, &text));
  for (int round = 0; round < 3; round++) {
    hsa_executable_t stale = executable;
    start();
    FAILS(INVALID_EXECUTABLE, hsa_executable_destroy(stale));
    OK(hsa_init());
    OK(hsa_shut_down());
    run_a_kernel();
    OK(hsa_shut_down());
    FAILS(NOT_INITIALIZED, hsa_iterate_agents(sort_agent, NULL));
  }
}

static hsa_status_t count_isa(hsa_isa_t isa, void *count) { return ++*(int *)count, HSA_STATUS_SUCCESS; }

static bool runs_on(const char *target, hsa_isa_t agent) {
  char name[64];
  hsa_isa_t code;
  bool yes;
  snprintf(name, sizeof name, "amdgcn-amd-amdhsa--%s", target);
  OK(hsa_isa_from_name(name, &code));
  OK(hsa_isa_compatible(code, agent, &yes));
  return yes;
}

static void other_target(void) {
  setenv("DOORBELL_TARGET", "gfx942", 1);
  setenv("HSA_XNACK", "1", 1);
  OK(hsa_init());
  OK(hsa_iterate_agents(sort_agent, NULL));
  char name[64];
  hsa_isa_t isa;
  int isas = 0;
  uint32_t chip;
  bool xnack;
  OK(hsa_agent_get_info(gpu, HSA_AGENT_INFO_NAME, name));
  CHECK(strcmp(name, "gfx942") == 0);
  FIRST(hsa_agent_iterate_isas, gpu, &isa);
  OK(hsa_isa_get_info_alt(isa, HSA_ISA_INFO_NAME, name));
  CHECK(strcmp(name, "amdgcn-amd-amdhsa--gfx942:sramecc+:xnack+") == 0);
  OK(hsa_agent_iterate_isas(gpu, count_isa, &isas));
  OK(hsa_agent_get_info(gpu, (hsa_agent_info_t)HSA_AMD_AGENT_INFO_CHIP_ID, &chip));
  OK(hsa_system_get_info(0x206, &xnack)); // HSA_AMD_SYSTEM_INFO_XNACK_ENABLED, which is newer than the headers
  CHECK(isas == 1 && chip % 2 == 1 && xnack);
  CHECK(runs_on("gfx942", isa) && runs_on("gfx942:sramecc+", isa) && runs_on("gfx9-4-generic:xnack+", isa));
  CHECK(!runs_on("gfx942:xnack-", isa) && !runs_on("gfx90a", isa) && !runs_on("gfx9-generic", isa));
}

static void agents(void) {
  start();
  char name[128];
  memset(name, 'x', sizeof name);
  OK(hsa_agent_get_info(gpu, HSA_AGENT_INFO_NAME, name));
  CHECK(strcmp(name, "gfx1030") == 0 && name[64] == 'x');
  FAILS(INVALID_ARGUMENT, hsa_agent_get_info(gpu, 0x7777, name));
  FAILS(INVALID_ARGUMENT, hsa_agent_get_info(gpu, HSA_AGENT_INFO_NAME, NULL));
  FAILS(INVALID_ARGUMENT, hsa_agent_get_info(gpu, HSA_AGENT_INFO_NAME, (void *)0x10000));
  FAILS(INVALID_AGENT, hsa_agent_get_info((hsa_agent_t){0}, HSA_AGENT_INFO_NAME, name));
  FAILS(INVALID_AGENT, hsa_agent_get_info((hsa_agent_t){host_pool.handle}, HSA_AGENT_INFO_NAME, name));
  FAILS(INVALID_ARGUMENT, hsa_iterate_agents(NULL, NULL));

  hsa_isa_t isa, named;
  hsa_wavefront_t wavefront;
  hsa_cache_t cache;
  uint32_t size;
  bool yes;
  FIRST(hsa_agent_iterate_isas, second_gpu, &isa);
  OK(hsa_isa_get_info_alt(isa, HSA_ISA_INFO_NAME, name));
  OK(hsa_isa_from_name(name, &named));
  CHECK(named.handle == isa.handle);
  OK(hsa_isa_from_name("amdgcn-amd-amdhsa--gfx906", &named));
  OK(hsa_isa_compatible(named, isa, &yes));
  CHECK(!yes);
  FAILS(INVALID_ISA_NAME, hsa_isa_from_name("x86", &named));
  FAILS(INVALID_INDEX, hsa_isa_get_info(isa, HSA_ISA_INFO_NAME, 1, name));
  FIRST(hsa_isa_iterate_wavefronts, isa, &wavefront);
  OK(hsa_wavefront_get_info(wavefront, HSA_WAVEFRONT_INFO_SIZE, &size));
  CHECK(size == 32);
  FIRST(hsa_agent_iterate_caches, gpu, &cache);
  OK(hsa_cache_get_info(cache, HSA_CACHE_INFO_SIZE, &size));
  FAILS(INVALID_CACHE, hsa_cache_get_info((hsa_cache_t){0}, HSA_CACHE_INFO_SIZE, &size));

  OK(hsa_system_extension_supported(HSA_EXTENSION_IMAGES, 1, 0, &yes));
  CHECK(yes);
  CHECK(hsa_amd_memory_migrate(allocate(device_pool, 4096), device_pool, 0) == 47); // NOT_SUPPORTED
}

static void count_call(void *pointer, void *count) { ++*(int *)count; }

static void memory(void) {
  start();
  void *p;
  hsa_region_t region;
  FIRST(hsa_agent_iterate_regions, gpu, &region);
  FAILS(INVALID_ARGUMENT, hsa_memory_allocate(region, 0, &p));
  FAILS(INVALID_ALLOCATION, hsa_memory_allocate(region, SIZE_MAX, &p));
  FAILS(INVALID_REGION, hsa_memory_allocate((hsa_region_t){0}, 8, &p));
  FAILS(INVALID_MEMORY_POOL, hsa_amd_memory_pool_allocate((hsa_amd_memory_pool_t){0}, 8, 0, &p));
  OK(hsa_memory_allocate(region, 100, &p));

  uint32_t words[26], count;
  OK(hsa_amd_memory_fill(p, 0x01020304, 25));
  FAILS(INVALID_ALLOCATION, hsa_amd_memory_fill(p, 0, 26));
  OK(hsa_memory_copy(words, p, 100));
  CHECK(words[0] == 0x01020304 && words[24] == 0x01020304);
  FAILS(INVALID_ARGUMENT, hsa_memory_copy(words, p, 104));
  FAILS(INVALID_ARGUMENT, hsa_memory_copy((void *)0x10000, p, 4));

  hsa_amd_pointer_info_t info = {.size = 32, .agentOwner = {7}};
  OK(hsa_amd_pointer_info((char *)p + 99, &info, NULL, NULL, NULL));
  CHECK(info.type == HSA_EXT_POINTER_TYPE_HSA && info.agentBaseAddress == p && info.sizeInBytes == 100);
  CHECK(info.agentOwner.handle == 7);
  hsa_agent_t *access;
  info.size = sizeof info;
  OK(hsa_amd_agents_allow_access(1, &second_gpu, NULL, p));
  OK(hsa_amd_pointer_info(p, &info, malloc, &count, &access));
  CHECK(info.agentOwner.handle == gpu.handle && count == 2 && access[1].handle == second_gpu.handle);

  int frees = 0;
  OK(hsa_amd_register_deallocation_callback(p, count_call, &frees));
  OK(hsa_memory_free(p));
  FAILS(INVALID_ALLOCATION, hsa_memory_free(p));
  CHECK(frees == 1);

  int64_t local = 0;
  OK(hsa_amd_memory_lock(&local, 8, NULL, 0, &p));
  await(store(new_queue(NULL, NULL), p, 5, 1));
  CHECK(local == 5);
  OK(hsa_amd_memory_unlock(&local));
  OK(hsa_amd_pointer_info(&local, &info, NULL, NULL, NULL));
  CHECK(info.type == HSA_EXT_POINTER_TYPE_UNKNOWN);

  // The front repeats that answer by itself, but only for that address, and until it no longer holds.
  info.type = HSA_EXT_POINTER_TYPE_HSA, info.sizeInBytes = 1;
  OK(hsa_amd_pointer_info(&local, &info, NULL, NULL, NULL));
  CHECK(info.type == HSA_EXT_POINTER_TYPE_UNKNOWN && info.sizeInBytes == 0 && info.size == sizeof info);
  FAILS(INVALID_ARGUMENT, hsa_amd_pointer_info(&local, NULL, NULL, NULL, NULL));
  OK(hsa_amd_memory_lock(&local, 8, NULL, 0, &p));
  OK(hsa_amd_pointer_info(&local, &info, NULL, NULL, NULL));
  CHECK(info.type == HSA_EXT_POINTER_TYPE_LOCKED);
  OK(hsa_amd_pointer_info(&frees, &info, NULL, NULL, NULL));
  OK(hsa_amd_pointer_info(&local, &info, NULL, NULL, NULL));
  CHECK(info.type == HSA_EXT_POINTER_TYPE_LOCKED);
}

static void copies(void) {
  start();
  enum { SIZE = 9 << 20 };
  int64_t *a = allocate(host_pool, SIZE), *b = allocate(device_pool, SIZE), *c = allocate(host_pool, SIZE);
  for (int i = 0; i < SIZE / 8; i++) a[i] = i;

  // The first copy waits for the second, and must not hold it up.
  hsa_signal_t up = new_signal(1), down = new_signal(1);
  OK(hsa_amd_memory_async_copy(c, cpu, b, gpu, SIZE, 1, &up, down));
  CHECK(stays_pending(down));
  OK(hsa_amd_memory_async_copy(b, gpu, a, cpu, SIZE, 0, NULL, up));
  await(down);
  CHECK(memcmp(a, c, SIZE) == 0);
  hsa_amd_profiling_async_copy_time_t first, second;
  OK(hsa_amd_profiling_get_async_copy_time(up, &first));
  OK(hsa_amd_profiling_get_async_copy_time(down, &second));
  CHECK(first.start < first.end && first.end <= second.start);
  FAILS(INVALID_ARGUMENT, hsa_amd_memory_async_copy(b, gpu, a, cpu, 8, 0, NULL, (hsa_signal_t){0}));

  hsa_pitched_ptr_t to = {c, 16, 32}, from = {b, 80, 800};
  hsa_signal_store_relaxed(down, 1);
  OK(hsa_amd_memory_async_copy_rect(&to, &(hsa_dim3_t){0}, &from, &(hsa_dim3_t){8, 2, 3}, &(hsa_dim3_t){16, 2, 2},
                                    gpu, hsaDeviceToHost, 0, NULL, down));
  await(down);
  CHECK(memcmp(c, (int64_t[]){321, 322, 331, 332, 421, 422, 431, 432, 8}, 72) == 0);
}

// The host's operations on images, through the extension's table, on two layers of 3 by 2 texels.
static void images(void) {
  start();
  hsa_ext_images_1_pfn_t f;
  OK(hsa_system_get_major_extension_table(HSA_EXTENSION_IMAGES, 1, sizeof f, &f));
  const hsa_ext_image_channel_order_t orders[] = {
      HSA_EXT_IMAGE_CHANNEL_ORDER_RGBA, HSA_EXT_IMAGE_CHANNEL_ORDER_SRGBA, HSA_EXT_IMAGE_CHANNEL_ORDER_BGRA};
  hsa_ext_image_t image[3];
  for (int i = 0; i < 3; i++) {
    hsa_ext_image_descriptor_t shape = {
        HSA_EXT_IMAGE_GEOMETRY_2DA, 3, 2, 0, 2, {HSA_EXT_IMAGE_CHANNEL_TYPE_UNORM_INT8, orders[i]}};
    hsa_ext_image_data_info_t info;
    OK(f.hsa_ext_image_data_get_info(gpu, &shape, HSA_ACCESS_PERMISSION_RO, &info));
    OK(f.hsa_ext_image_create(gpu, &shape, allocate(device_pool, info.size), HSA_ACCESS_PERMISSION_RO, &image[i]));
  }
  const hsa_ext_image_region_t all = {{0}, {3, 2, 2}}, column = {{1, 0, 1}, {1, 2, 1}};
  uint32_t got[12];
  OK(f.hsa_ext_image_clear(gpu, image[2], (float[]){1, 0.2f, 0, 2}, &all));
  OK(f.hsa_ext_image_import(gpu, (uint32_t[]){7, 8, 9}, 8, 0, image[2], &column));
  OK(f.hsa_ext_image_export(gpu, image[2], got, 0, 0, &all));
  for (int i = 0; i < 12; i++) CHECK(got[i] == (i == 7 ? 7 : i == 10 ? 9 : 0xffff3300));

  // A fifth of white is 124 in sRGB, but alpha stays linear.
  OK(f.hsa_ext_image_clear(gpu, image[0], (float[]){1, 0.2f, 0, 0.2f}, &column));
  OK(f.hsa_ext_image_copy(gpu, image[0], &column.offset, image[1], &all.offset, &column.range));
  OK(f.hsa_ext_image_export(gpu, image[1], got, 0, 0, &all));
  for (int i = 0; i < 12; i++) CHECK(got[i] == (i == 0 || i == 3 ? 0x33007cff : 0));
  FAILS(INVALID_ARGUMENT, f.hsa_ext_image_copy(gpu, image[0], &all.offset, image[2], &all.offset, &all.range));
  FAILS(INVALID_ARGUMENT, f.hsa_ext_image_copy(gpu, image[0], &all.offset, image[1], &column.offset, &all.range));
  for (int i = 0; i < 3; i++) OK(f.hsa_ext_image_destroy(gpu, image[i]));
}

static bool count_down(hsa_signal_value_t value, void *left) {
  hsa_signal_subtract_screlease(*(hsa_signal_t *)left, 1);
  return hsa_signal_load_relaxed(*(hsa_signal_t *)left) > 0;
}

// Two threads take turns, so each is sometimes asleep when its turn comes.
static void *take_turns(void *signal) {
  static int next_parity;
  for (int turn = __atomic_fetch_add(&next_parity, 1, __ATOMIC_RELAXED); turn < 2000; turn += 2) {
    CHECK(hsa_signal_wait_scacquire(*(hsa_signal_t *)signal, HSA_SIGNAL_CONDITION_EQ, turn, UINT64_MAX, 0) == turn);
    if (turn % 7 == 0) usleep(turn % 100);
    hsa_signal_add_screlease(*(hsa_signal_t *)signal, 1);
  }
  return NULL;
}

static void *store_plainly(void *value) {
  usleep(10000);
  __atomic_store_n((int64_t *)value, 0, __ATOMIC_RELEASE);
  return NULL;
}

static void signals(void) {
  start();
  hsa_signal_t s = new_signal(12), other = new_signal(1), which;
  hsa_signal_and_relaxed(s, 6), hsa_signal_or_acq_rel(s, 1), hsa_signal_xor_scacquire(s, 3);
  CHECK(hsa_signal_cas_relaxed(s, 0, 9) == 6 && hsa_signal_cas_relaxed(s, 6, 9) == 6);
  CHECK(hsa_signal_exchange_release(s, 0) == 9);
  FAILS(INVALID_ARGUMENT, hsa_signal_create(0, 2, (hsa_agent_t[]){gpu, gpu}, &which));
  FAILS(INVALID_ARGUMENT, hsa_signal_destroy((hsa_signal_t){0}));
  FAILS(INVALID_SIGNAL, hsa_signal_destroy((hsa_signal_t){64}));

  pthread_t thread;
  pthread_create(&thread, NULL, take_turns, &s);
  take_turns(&s);
  pthread_join(thread, NULL);

  volatile hsa_signal_value_t *pointer;
  hsa_signal_group_t group;
  hsa_signal_value_t value;
  FAILS(INVALID_SIGNAL, hsa_amd_signal_value_pointer((hsa_signal_t){0}, &pointer));
  FAILS(INVALID_SIGNAL, hsa_amd_signal_async_handler((hsa_signal_t){0}, HSA_SIGNAL_CONDITION_EQ, 0, count_down, NULL));
  OK(hsa_amd_signal_value_pointer(other, &pointer));
  OK(hsa_signal_group_create(2, (hsa_signal_t[]){s, other}, 1, &cpu, &group));
  pthread_create(&thread, NULL, store_plainly, (void *)pointer);
  OK(hsa_signal_group_wait_any_scacquire(group, (hsa_signal_condition_t[2]){0}, (int64_t[2]){0}, 0, &which, &value));
  CHECK(which.handle == other.handle && value == 0);
  OK(hsa_signal_group_destroy(group));
  FAILS(INVALID_SIGNAL_GROUP, hsa_signal_group_destroy(group));

  // A handler runs until it says stop, and outlives the destruction of its signal.
  hsa_signal_t left = new_signal(3);
  OK(hsa_amd_signal_async_handler(s, HSA_SIGNAL_CONDITION_LT, 0, count_down, &left));
  hsa_signal_store_screlease(s, -1);
  OK(hsa_signal_destroy(s));
  await(left);
  FAILS(INVALID_SIGNAL, hsa_signal_destroy(s));
}

static void note_error(hsa_status_t status, hsa_queue_t *queue, void *signal) {
  OK(hsa_queue_destroy(queue));
  hsa_signal_subtract_screlease(*(hsa_signal_t *)signal, status);
}

static void queues(void) {
  start();
  hsa_queue_t *queue;
  FAILS(INVALID_ARGUMENT, hsa_queue_create(gpu, 100, HSA_QUEUE_TYPE_MULTI, NULL, NULL, 0, 0, &queue));
  FAILS(INVALID_QUEUE_CREATION, hsa_queue_create(cpu, 64, HSA_QUEUE_TYPE_MULTI, NULL, NULL, 0, 0, &queue));
  FAILS(INVALID_ARGUMENT, hsa_queue_destroy(NULL));

  queue = new_queue(NULL, NULL);
  OK(hsa_amd_profiling_set_profiler_enabled(queue, 1));
  int64_t *out = allocate(host_pool, 8);
  for (int i = 0; i < 200; i++) { // The ring wraps, and its processor falls asleep now and then.
    hsa_amd_profiling_dispatch_time_t time;
    hsa_signal_t done = store(queue, out, i, 1);
    await(done);
    OK(hsa_amd_profiling_get_dispatch_time(gpu, done, &time));
    CHECK(*out == i && 0 < time.start && time.start <= time.end);
    usleep(i);
  }
  CHECK(hsa_queue_load_read_index_scacquire(queue) == 200);
  OK(hsa_queue_destroy(queue));
  FAILS(INVALID_QUEUE, hsa_queue_destroy(queue));

  hsa_signal_t failed = new_signal(HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS);
  store(new_queue(note_error, &failed), out, 0, 0);
  await(failed);

  OK(hsa_soft_queue_create((hsa_region_t){host_pool.handle}, 4, HSA_QUEUE_TYPE_MULTI, 2, failed, &queue));
  CHECK(queue->size == 4 && queue->doorbell_signal.handle == failed.handle);
  CHECK(((hsa_barrier_and_packet_t *)queue->base_address)[3].header == HSA_PACKET_TYPE_INVALID);
  CHECK(hsa_queue_cas_write_index_relaxed(queue, 0, 2) == 0 && hsa_queue_load_write_index_relaxed(queue) == 2);
  OK(hsa_queue_destroy(queue));
}

static void loader(void) {
  start();
  hsa_ven_amd_loader_1_00_pfn_t table;
  hsa_executable_t owner;
  OK(hsa_system_get_major_extension_table(HSA_EXTENSION_AMD_LOADER, 1, sizeof table, &table));
  OK(table.hsa_ven_amd_loader_query_executable((void *)address_of("counter"), &owner));
  CHECK(owner.handle == executable.handle);
  hsa_executable_symbol_t symbol;
  FAILS(INVALID_SYMBOL_NAME, hsa_executable_get_symbol_by_name(executable, "store.kd", &second_gpu, &symbol));
  OK(hsa_executable_get_symbol(executable, NULL, "store.kd", gpu, 0, &symbol));
  OK(hsa_executable_destroy(executable));
  uint32_t size;
  FAILS(INVALID_EXECUTABLE_SYMBOL, hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_TYPE, &size));

  static char bytes[1 << 16];
  size_t length = read(open(code_path, O_RDONLY), bytes, sizeof bytes);
  hsa_code_object_t code;
  hsa_code_symbol_t kernel;
  FAILS(INVALID_CODE_OBJECT, hsa_code_object_deserialize(bytes, 100, NULL, &code));
  OK(hsa_code_object_deserialize(bytes, length, NULL, &code));
  memset(bytes, 0, length);
  OK(hsa_code_object_get_symbol(code, "store.kd", &kernel));
  OK(hsa_code_symbol_get_info(kernel, HSA_CODE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_SIZE, &size));
  CHECK(size == 16);
  OK(hsa_executable_create(HSA_PROFILE_FULL, HSA_EXECUTABLE_STATE_UNFROZEN, "", &executable));
  OK(hsa_executable_global_variable_define(executable, "outside", bytes));
  FAILS(VARIABLE_ALREADY_DEFINED, hsa_executable_global_variable_define(executable, "outside", bytes));
  FAILS(INVALID_AGENT, hsa_executable_load_code_object(executable, cpu, code, ""));
  OK(hsa_executable_load_code_object(executable, gpu, code, ""));
  OK(hsa_code_object_destroy(code));
  OK(hsa_executable_freeze(executable, ""));
  CHECK(*(int64_t *)address_of("counter") == 40);
  run_a_kernel();
}

static void in_child(void (*body)(void)) {
  int status;
  if (fork() == 0) body(), exit(0);
  CHECK(wait(&status) > 0 && status == 0);
}
static void start_and_run(void) { start(), run_a_kernel(); }
static void be_refused(void) { CHECK(hsa_init() == HSA_STATUS_ERROR); }

static void restart_and_fork(void) {
  start_and_run();
  FAILS(INVALID_ARGUMENT, hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP, (void *)&"read-only"));
  OK(hsa_shut_down());
  in_child(start_and_run);
}

static void forks(void) {
  in_child(start_and_run);
  start();
  in_child(be_refused);
  run_a_kernel();
  OK(hsa_shut_down());
  in_child(restart_and_fork);
  start_and_run();
}

static void check_arithmetic(void *done) {
  volatile float tiny = 1e-38f;
  volatile union { float f; uint32_t bits; } denormal = {tiny / 4};
  CHECK(denormal.bits != 0 && 1 + tiny == 1);
  hsa_signal_store_screlease(*(hsa_signal_t *)done, 0);
}

static volatile sig_atomic_t urgent;
static void note_urgent(int number) { urgent = 1; }

// The runtime's threads take neither the program's floating-point mode nor its signals.
static void manners(void) {
#ifdef __x86_64__
  __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040); // as -ffast-math does
#endif
  fesetround(FE_UPWARD);
  signal(SIGURG, note_urgent);
  start_and_run();
  hsa_signal_t done = new_signal(1);
  OK(hsa_amd_async_function(check_arithmetic, &done));
  await(done);
  volatile float one = 1;
  CHECK(one + 1e-20f > 1);

  urgent = 0;
  raise(SIGURG);
  CHECK(urgent);
  sigset_t set;
  int number;
  sigemptyset(&set), sigaddset(&set, SIGTERM), sigprocmask(SIG_BLOCK, &set, NULL);
  kill(getpid(), SIGTERM);
  CHECK(sigwait(&set, &number) == 0);
}

static hsa_status_t note_fault(const hsa_amd_event_t *event, void *signal) {
  CHECK(event->event_type == HSA_AMD_GPU_MEMORY_FAULT_EVENT && event->memory_fault.agent.handle == gpu.handle);
  hsa_signal_subtract_screlease(*(hsa_signal_t *)signal, event->memory_fault.virtual_address);
  return HSA_STATUS_SUCCESS;
}

static void handled_fault(void) {
  start();
  hsa_signal_t seen = new_signal(0x1230);
  OK(hsa_amd_register_system_event_handler(note_fault, &seen));
  store(new_queue(NULL, NULL), (void *)0x1230, 1, 1);
  await(seen);
  run_a_kernel();
}

static void overrun(void) {
  start();
  printf("before the fault");
  await(store(new_queue(NULL, NULL), allocate(device_pool, 80) + 10, 1, 1));
}

static void use_after_free(void) {
  start();
  int64_t *p = allocate(device_pool, 100000);
  OK(hsa_memory_free(p));
  await(store(new_queue(NULL, NULL), p + 1, 1, 1));
}

// The address was once inside a larger buffer, whose place a small one has taken.
static void overrun_after_reuse(void) {
  start();
  hsa_queue_t *queue = new_queue(NULL, NULL);
  int64_t *large = allocate(device_pool, 100000), *small;
  OK(hsa_memory_free(large));
  for (int tries = 0; (small = allocate(device_pool, 80000)) != large; tries++) CHECK(tries < 1000);
  await(store(queue, small + 10000, 1, 1));
}

static hsa_status_t write_through(hsa_agent_t agent, void *pointer) { return *(volatile int *)pointer = 0; }

static void crash_in_callback(void) {
  start();
  hsa_iterate_agents(write_through, NULL);
}

static void bad_packet(void) { start(), await(store(new_queue(NULL, NULL), NULL, 1, 0)); }

static void stale_wait(void) {
  start();
  hsa_signal_t s = new_signal(1);
  OK(hsa_signal_destroy(s));
  await(s);
}

static void wild_store(void) { start(), hsa_signal_store_relaxed((hsa_signal_t){0x1200}, 0); }

static void stale_queue(void) {
  start();
  hsa_queue_t *queue = new_queue(NULL, NULL);
  hsa_queue_store_write_index_relaxed(queue, 7);
  OK(hsa_queue_destroy(queue));
  CHECK(hsa_queue_load_write_index_relaxed(queue) == 0 && hsa_queue_load_read_index_relaxed(queue) == 0);
}

// It is too large to be done within the call.
static void protected_copy(void) {
  start();
  void *to = mmap(NULL, 1 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  hsa_signal_t done = new_signal(1);
  OK(hsa_amd_memory_async_copy(to, cpu, allocate(device_pool, 1 << 20), gpu, 1 << 20, 0, NULL, done));
  await(done);
}

static hsa_status_t shut_down(void) { return hsa_shut_down() == HSA_STATUS_SUCCESS ? HSA_STATUS_INFO_BREAK : 0; }
static hsa_status_t destroy(hsa_executable_t of) { return hsa_executable_destroy(of); }
static void free_again(void *pointer, void *status) { *(hsa_status_t *)status = hsa_memory_free(pointer); }
static void shut_down_and_tell(void *done) { __atomic_store_n((int *)done, shut_down(), __ATOMIC_RELEASE); }

// Things are destroyed under those who use them.
static void wrong_orders(void) {
  start();
  FAILS(INVALID_EXECUTABLE, hsa_executable_iterate_symbols(executable, (void *)destroy, NULL));
  hsa_status_t inner;
  void *p = allocate(host_pool, 8);
  OK(hsa_amd_register_deallocation_callback(p, free_again, &inner));
  OK(hsa_memory_free(p));
  FAILS(INVALID_ALLOCATION, inner);

  hsa_signal_t s = new_signal(1), which;
  hsa_signal_group_t group;
  hsa_signal_value_t value;
  OK(hsa_signal_group_create(1, &s, 1, &cpu, &group));
  OK(hsa_signal_destroy(s));
  FAILS(INVALID_SIGNAL,
        hsa_signal_group_wait_any_relaxed(group, (hsa_signal_condition_t[1]){0}, (int64_t[1]){0}, 0, &which, &value));
  FAILS(INVALID_SIGNAL, hsa_signal_destroy(new_queue(NULL, NULL)->doorbell_signal));

  s = new_signal(1);
  OK(hsa_amd_memory_async_copy(&value, cpu, &value, cpu, 8, 1, &s, new_signal(1)));
  CHECK(hsa_iterate_agents((void *)shut_down, NULL) == HSA_STATUS_INFO_BREAK);
  FAILS(NOT_INITIALIZED, hsa_shut_down());

  static int done;
  start();
  OK(hsa_amd_async_function(shut_down_and_tell, &done));
  while (!__atomic_load_n(&done, __ATOMIC_ACQUIRE)) usleep(100);
  start_and_run();
}

static void say_goodbye(void) { puts("at exit"); }

static void *outlive(void *main_thread) {
  pthread_join((pthread_t)main_thread, NULL);
  start_and_run();
  usleep(100000); // long enough to be missed, by an exit that comes too soon
  puts("last thread");
  return NULL;
}

static void main_exits_first(void) {
  pthread_t thread;
  atexit(say_goodbye);
  pthread_create(&thread, NULL, outlive, (void *)pthread_self());
  pthread_exit(NULL);
}

static void main_exits(void) { start(), main_exits_first(); }

static int handling;

static void finish_slowly(void *unused) {
  __atomic_store_n(&handling, 1, __ATOMIC_RELEASE);
  usleep(50000); // long enough to be missed, by an exit that does not wait
  puts("handler");
}

// A runtime's destructors must not run while its handlers still use what they destroy.
static void exit_during_handler(void) {
  atexit(say_goodbye);
  start();
  OK(hsa_amd_async_function(finish_slowly, NULL));
  while (!__atomic_load_n(&handling, __ATOMIC_ACQUIRE)) usleep(100);
}

static void wild_paths(void) {
  const char *volatile wild = (const char *)4097;
  struct stat status;
  CHECK(open(wild, O_RDONLY) == -1 && errno == EFAULT);
  CHECK(stat(wild, &status) == -1 && errno == EFAULT);
  CHECK(access(wild, F_OK) == -1 && errno == EFAULT);
}

int main(int argc, char **argv) {
  code_path = argv[2];
#define SCENARIO(name) if (strcmp(argv[1], #name) == 0) return name(), 0;
  SCENARIO(images)
  SCENARIO(lifetime) SCENARIO(agents) SCENARIO(memory) SCENARIO(copies) SCENARIO(signals) SCENARIO(queues)
  SCENARIO(loader) SCENARIO(forks) SCENARIO(manners) SCENARIO(handled_fault) SCENARIO(overrun)
  SCENARIO(use_after_free) SCENARIO(overrun_after_reuse) SCENARIO(crash_in_callback) SCENARIO(bad_packet)
  SCENARIO(stale_wait) SCENARIO(other_target) SCENARIO(wild_store) SCENARIO(stale_queue) SCENARIO(protected_copy)
  SCENARIO(wrong_orders) SCENARIO(main_exits) SCENARIO(main_exits_first) SCENARIO(exit_during_handler)
  SCENARIO(wild_paths)
  return 2;
}

// What the programs that use the library through AMD's headers share.
#include <fcntl.h>
#include <hsa/hsa_ext_amd.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : (printf("line %d: %s\n", __LINE__, #condition), exit(1)))
#define OK(call) CHECK((call) == HSA_STATUS_SUCCESS)
#define FAILS(status, call) CHECK((int)(call) == (int)HSA_STATUS_ERROR_##status)

static const char *code_path;
static hsa_agent_t cpu, gpu, second_gpu;
static hsa_amd_memory_pool_t host_pool, device_pool;
static hsa_executable_t executable;

static hsa_status_t sort_agent(hsa_agent_t agent, void *unused) {
  hsa_device_type_t type;
  OK(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type));
  *(type == HSA_DEVICE_TYPE_CPU ? &cpu : gpu.handle ? &second_gpu : &gpu) = agent;
  return HSA_STATUS_SUCCESS;
}

// Keeps the first item of any iteration.
static hsa_status_t keep_first(uint64_t item, void *to) {
  *(uint64_t *)to = item;
  return HSA_STATUS_INFO_BREAK;
}
#define FIRST(iterate, of, to) CHECK(iterate(of, (void *)keep_first, to) == HSA_STATUS_INFO_BREAK)

static void start(void) {
  OK(hsa_init());
  gpu.handle = 0;
  OK(hsa_iterate_agents(sort_agent, NULL));
  FIRST(hsa_amd_agent_iterate_memory_pools, cpu, &host_pool);
  FIRST(hsa_amd_agent_iterate_memory_pools, gpu, &device_pool);

  hsa_code_object_reader_t reader;
  OK(hsa_code_object_reader_create_from_file(open(code_path, O_RDONLY), &reader));
  OK(hsa_executable_create_alt(HSA_PROFILE_BASE, HSA_DEFAULT_FLOAT_ROUNDING_MODE_NEAR, NULL, &executable));
  OK(hsa_executable_load_agent_code_object(executable, gpu, reader, NULL, NULL));
  OK(hsa_executable_freeze(executable, NULL));
  FAILS(FROZEN_EXECUTABLE, hsa_executable_load_agent_code_object(executable, gpu, reader, NULL, NULL));
  OK(hsa_code_object_reader_destroy(reader));
  FAILS(INVALID_CODE_OBJECT_READER, hsa_code_object_reader_destroy(reader));
}

static int64_t *allocate(hsa_amd_memory_pool_t pool, size_t size) {
  void *p;
  OK(hsa_amd_memory_pool_allocate(pool, size, 0, &p));
  return p;
}

static hsa_signal_t new_signal(int64_t value) {
  hsa_signal_t signal;
  OK(hsa_signal_create(value, 0, NULL, &signal));
  return signal;
}

static void await(hsa_signal_t signal) {
  CHECK(hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX, HSA_WAIT_STATE_BLOCKED) == 0);
}

static int stays_pending(hsa_signal_t signal) {
  return hsa_signal_wait_relaxed(signal, HSA_SIGNAL_CONDITION_EQ, 0, 5000000, HSA_WAIT_STATE_ACTIVE) == 1;
}

static hsa_queue_t *new_queue(void (*on_error)(hsa_status_t, hsa_queue_t *, void *), void *data) {
  hsa_queue_t *queue;
  OK(hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_SINGLE, on_error, data, UINT32_MAX, UINT32_MAX, &queue));
  return queue;
}

static uint64_t address_of(const char *name) {
  hsa_executable_symbol_t symbol;
  uint64_t address;
  OK(hsa_executable_get_symbol_by_name(executable, name, &gpu, &symbol));
  OK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &address));
  return address;
}

static uint32_t scratch_size; // for each work-item

// Runs a kernel that stores a value.
static hsa_signal_t store(hsa_queue_t *queue, void *to, int64_t value, uint32_t dimensions) {
  int64_t *args = allocate(host_pool, 16);
  args[0] = (int64_t)to, args[1] = value;
  hsa_kernel_dispatch_packet_t packet = {
      .workgroup_size_x = 1, .grid_size_x = 1, .private_segment_size = scratch_size,
      .kernel_object = address_of("store.kd"), .kernarg_address = args, .completion_signal = new_signal(1)};
  uint64_t index = hsa_queue_add_write_index_relaxed(queue, 1);
  uint32_t *slot = (uint32_t *)queue->base_address + 16 * (index % queue->size);
  memcpy(slot + 1, (uint32_t *)&packet + 1, 60);
  __atomic_store_n(slot, HSA_PACKET_TYPE_KERNEL_DISPATCH | dimensions << 16, __ATOMIC_RELEASE);
  hsa_signal_store_screlease(queue->doorbell_signal, index);
  return packet.completion_signal;
}

static void run_a_kernel(void) {
  int64_t *out = allocate(host_pool, 8);
  await(store(new_queue(NULL, NULL), out, 42, 1));
  CHECK(*out == 42);
}

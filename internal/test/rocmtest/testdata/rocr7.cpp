// What ROCr has gained since 6.3, through the headers of 7.2.
#include <hsa/hsa_ext_amd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "check.h"

#define RETURNS(want, ...) CHECK_EQUAL(int(__VA_ARGS__), int(want))
#define OK(...) RETURNS(HSA_STATUS_SUCCESS, __VA_ARGS__)

// These are newer than the headers, and than the library that the program is linked against.
struct CopyOp {
  uint16_t version = 1, type, entries, trafficClass;
  hsa_signal_t completion;
  const void *src;
  hsa_agent_t srcAgent;
  union { hsa_agent_t dstAgent; hsa_agent_t *dstAgents; };
  void *dst;
  union { size_t size; size_t *sizes; };
  uint64_t rest[9];
};
struct QueueRequest {
  uint16_t version = 1, flags;
  uint8_t engine, reserved[3];
  uint32_t bytes, priority;
  void (*callback)(hsa_status_t, hsa_queue_t *, void *);
  void *data;
  hsa_queue_t *queue;
  const uint32_t *mask;
  uint32_t type, privateSize, maskBits, rest[9];
};
extern "C" {
[[gnu::weak]] hsa_status_t hsa_amd_memory_async_batch_copy(const CopyOp *, uint32_t, uint32_t, const hsa_signal_t *);
[[gnu::weak]] hsa_status_t hsa_amd_queue_create(hsa_agent_t, QueueRequest *, uint32_t);
}

hsa_agent_t cpu, gpu;
hsa_amd_memory_pool_t pool;

void start() {
  OK(hsa_init());
  auto keep = [](hsa_agent_t a, void *) { return (cpu.handle ? gpu : cpu) = a, HSA_STATUS_SUCCESS; };
  OK(hsa_iterate_agents(keep, nullptr));
  hsa_amd_agent_iterate_memory_pools(
      gpu, [](hsa_amd_memory_pool_t p, void *) { return pool = p, HSA_STATUS_INFO_BREAK; }, nullptr);
}

template <class T> T info(int attribute) {
  T value;
  OK(hsa_agent_get_info(gpu, hsa_agent_info_t(attribute), &value));
  return value;
}

hsa_signal_t newSignal(int64_t value) {
  hsa_signal_t signal;
  OK(hsa_signal_create(value, 0, nullptr, &signal));
  return signal;
}

int64_t await(hsa_signal_t signal, uint64_t nanoseconds = UINT64_MAX) {
  return hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_LT, 1, nanoseconds, HSA_WAIT_STATE_BLOCKED);
}

using Bytes = std::vector<unsigned char>;

unsigned char *allocate(size_t size) {
  void *memory;
  OK(hsa_amd_memory_pool_allocate(pool, size, 0, &memory));
  return static_cast<unsigned char *>(memory);
}

Bytes read(const void *memory, size_t size) {
  Bytes got(size);
  OK(hsa_memory_copy(got.data(), memory, size));
  return got;
}

void sendBarrier(hsa_queue_t *queue, hsa_signal_t dependency, hsa_signal_t completion) {
  uint64_t index = hsa_queue_add_write_index_relaxed(queue, 1);
  auto *packet = static_cast<hsa_barrier_and_packet_t *>(queue->base_address) + index % queue->size;
  packet->dep_signal[0] = dependency, packet->completion_signal = completion;
  __atomic_store_n(&packet->header, HSA_PACKET_TYPE_BARRIER_AND, __ATOMIC_RELEASE);
  hsa_signal_store_screlease(queue->doorbell_signal, index);
}

void clocksAgree() {
  uint64_t before, after, converted, frequency;
  OK(hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP, &before));
  auto clocks = info<hsa_amd_clock_counters_t>(HSA_AMD_AGENT_INFO_CLOCK_COUNTERS);
  OK(hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP, &after));
  OK(hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY, &frequency));
  CHECK(before <= clocks.system_clock_counter && clocks.system_clock_counter <= after);
  CHECK_EQUAL(clocks.system_clock_frequency, frequency);
  OK(hsa_amd_profiling_convert_tick_to_system_domain(gpu, clocks.gpu_clock_counter, &converted));
  CHECK(clocks.system_clock_counter - converted < frequency / info<uint64_t>(HSA_AMD_AGENT_INFO_TIMESTAMP_FREQUENCY));
}

void batchCopies() {
  constexpr size_t large = 3 << 20;
  const Bytes source = randomIntegers<unsigned char>(large);
  size_t sizes[] = {large, 1, 100};
  const void *from[] = {&source[0], &source[5], &source[7]};
  void *to[] = {allocate(large), allocate(1), allocate(100)}, *twins[] = {allocate(64), allocate(64)};
  void *single = allocate(9);
  hsa_agent_t agents[] = {gpu, gpu, gpu};
  hsa_signal_t gate = newSignal(1), done = newSignal(3);
  CopyOp ops[3] = {};
  for (CopyOp &op : ops) op.completion = done, op.srcAgent = cpu;
  ops[0].entries = 3, ops[0].src = from, ops[0].dst = to, ops[0].dstAgents = agents, ops[0].sizes = sizes;
  ops[1].type = 1, ops[1].entries = 2, ops[1].src = &source[1], ops[1].dst = twins, ops[1].dstAgents = agents;
  ops[1].size = 64;
  ops[2].src = &source[2], ops[2].dst = single, ops[2].dstAgent = gpu, ops[2].size = 9;

  ops[2].type = 2; // a swap
  RETURNS(HSA_STATUS_ERROR_NOT_SUPPORTED, hsa_amd_memory_async_batch_copy(ops, 3, 0, nullptr));
  ops[2].type = 0, ops[2].version = 2;
  RETURNS(HSA_STATUS_ERROR_INVALID_ARGUMENT, hsa_amd_memory_async_batch_copy(ops, 3, 0, nullptr));
  ops[2].version = 1;
  OK(hsa_amd_memory_async_batch_copy(ops, 3, 1, &gate));
  CHECK_EQUAL(await(done, 20'000'000), 3);
  hsa_signal_store_screlease(gate, 0);
  CHECK_EQUAL(await(done), 0);

  for (int i = 0; i < 3; i++) CHECK_EQUAL(read(to[i], sizes[i]), read(from[i], sizes[i]));
  for (void *twin : twins) CHECK_EQUAL(read(twin, 64), read(&source[1], 64));
  CHECK_EQUAL(read(single, 9), read(&source[2], 9));
  CHECK_EQUAL(hsa_signal_load_relaxed(done), 0);
  for (void *memory : {to[0], to[1], to[2], twins[0], twins[1], single}) OK(hsa_amd_memory_pool_free(memory));
  for (hsa_signal_t signal : {gate, done}) OK(hsa_signal_destroy(signal));
}

void queuesFromRequests() {
  const uint32_t firstUnit = 1;
  QueueRequest requests[3] = {};
  requests[0].bytes = 4096 * 64 + 1;
  requests[1].bytes = 256 * 64, requests[1].mask = &firstUnit, requests[1].maskBits = 32;
  requests[2].bytes = 4096, requests[2].engine = 1; // SDMA
  RETURNS(HSA_STATUS_ERROR_INVALID_ARGUMENT, hsa_amd_queue_create(gpu, requests, 3));
  RETURNS(HSA_STATUS_ERROR_INVALID_QUEUE_CREATION, hsa_amd_queue_create(gpu, requests + 2, 1));
  hsa_queue_t *queue = requests[1].queue;
  CHECK(!requests[0].queue && queue && !requests[2].queue && queue->size == 256);

  uint32_t mask;
  OK(hsa_amd_queue_cu_get_mask(queue, 32, &mask));
  CHECK_EQUAL(mask, firstUnit);
  hsa_signal_t done = newSignal(1);
  sendBarrier(queue, {}, done);
  await(done);
  OK(hsa_signal_destroy(done));
  OK(hsa_queue_destroy(queue));
}

// HIP 7 does this as it ends.
void markerOutlivesItsSignal() {
  hsa_queue_t *queue;
  OK(hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_MULTI, nullptr, nullptr, 0, 0, &queue));
  hsa_signal_t gate = newSignal(1), abandoned = newSignal(1), done = newSignal(1);
  sendBarrier(queue, gate, {});
  sendBarrier(queue, {}, abandoned);
  sendBarrier(queue, {}, done);
  OK(hsa_signal_destroy(abandoned));
  hsa_signal_store_screlease(gate, 0);
  await(done);
  for (hsa_signal_t signal : {gate, done}) OK(hsa_signal_destroy(signal));
  OK(hsa_queue_destroy(queue));
}

void filesAndDeviceMemory() {
  constexpr size_t size = (2 << 20) + 123;
  const Bytes source = randomIntegers<unsigned char>(size);
  unsigned char *memory = allocate(size);
  hsa_amd_ais_file_handle_t file = {.fd = memfd_create("test", 0)};
  CHECK_EQUAL(size_t(pwrite(file.fd, source.data(), size, 10)), size);
  uint64_t copied;
  int32_t error;
  OK(hsa_amd_ais_file_read(file, memory, size, 10, &copied, &error));
  CHECK(copied == size && error == 0);
  CHECK_EQUAL(read(memory, size), source);

  OK(hsa_amd_ais_file_write(file, memory, size, 0, &copied, &error));
  Bytes written(size);
  CHECK(copied == size && size_t(pread(file.fd, written.data(), size, 0)) == size);
  CHECK_EQUAL(written, source);

  OK(hsa_amd_ais_file_read(file, memory, size, size, &copied, &error));
  CHECK_EQUAL(copied, 10u);
  RETURNS(HSA_STATUS_ERROR_INVALID_ALLOCATION, hsa_amd_ais_file_read(file, memory + 1, size, 0, &copied, &error));
  close(file.fd);
  RETURNS(HSA_STATUS_ERROR, hsa_amd_ais_file_read(file, memory, size, 0, &copied, &error));
  CHECK_EQUAL(error, -EBADF);
  OK(hsa_amd_memory_pool_free(memory));
}

void pointerInfoKeepsToItsSize() {
  struct {
    hsa_amd_pointer_info_t info = {sizeof info};
    uint64_t canary = 42;
  } got;
  void *memory = allocate(100);
  OK(hsa_amd_pointer_info(memory, &got.info, nullptr, nullptr, nullptr));
  CHECK(got.info.registered && got.info.size == sizeof got.info && got.canary == 42);
  OK(hsa_amd_memory_pool_free(memory));
}

int main(int argc, char **argv) {
  start();
  int status = runCases(argc, argv,
                        {CASE(clocksAgree), CASE(batchCopies), CASE(queuesFromRequests), CASE(markerOutlivesItsSignal),
                         CASE(filesAndDeviceMemory), CASE(pointerInfoKeepsToItsSize)});
  OK(hsa_shut_down());
  return status;
}

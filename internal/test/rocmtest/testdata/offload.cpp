// LLVM's liboffload. KERNELS is the path of offload_kernels.c, compiled.
#include <offload/OffloadAPI.h>

#include <fstream>
#include <iterator>

#include "check.h"

#define OL(call)                                                                                                       \
  do {                                                                                                                 \
    if (ol_result_t error = (call)) FAIL(#call ": ", error->Details);                                                  \
  } while (0)

constexpr unsigned n = 10'000, bytes = n * sizeof(unsigned);
const auto input = randomIntegers<unsigned>(n);

ol_device_handle_t host, gpu;
ol_program_handle_t program;

ol_symbol_handle_t symbol(const char *name, ol_symbol_kind_t kind) {
  ol_symbol_handle_t found;
  OL(olGetSymbol(program, name, kind, &found));
  return found;
}

struct Memory {
  unsigned *values;

  explicit Memory(ol_alloc_type_t type) { OL(olMemAlloc(gpu, type, bytes, reinterpret_cast<void **>(&values))); }
  ~Memory() { OL(olMemFree(values)); }
};

struct Queue {
  ol_queue_handle_t handle;

  Queue() { OL(olCreateQueue(gpu, &handle)); }
  ~Queue() { OL(olDestroyQueue(handle)); }

  template <class Arguments> void launch(const char *kernel, unsigned groups, unsigned size, Arguments arguments) {
    ol_kernel_launch_size_args_t grid{1, {groups, 1, 1}, {size, 1, 1}, 0};
    OL(olLaunchKernel(handle, gpu, symbol(kernel, OL_SYMBOL_KIND_KERNEL), &arguments, sizeof arguments, &grid));
  }
  bool isEmpty() {
    bool empty;
    OL(olGetQueueInfo(handle, OL_QUEUE_INFO_EMPTY, sizeof empty, &empty));
    return empty;
  }
  void step(unsigned *values, unsigned addend) {
    struct {
      unsigned *values, n, addend;
    } arguments{values, n, addend};
    launch("step", (n + 255) / 256, 256, arguments);
  }
  void write(void *to, const std::vector<unsigned> &values) {
    OL(olMemcpy(handle, to, gpu, values.data(), host, values.size() * sizeof(unsigned)));
    OL(olSyncQueue(handle));
  }
  std::vector<unsigned> read(const void *from, size_t count = n) {
    std::vector<unsigned> values(count);
    OL(olMemcpy(handle, values.data(), host, from, gpu, count * sizeof(unsigned)));
    OL(olSyncQueue(handle));
    return values;
  }
};

void copiesAndKernels() {
  for (ol_alloc_type_t type : {OL_ALLOC_TYPE_DEVICE, OL_ALLOC_TYPE_MANAGED, OL_ALLOC_TYPE_HOST}) {
    Memory a(type), b(OL_ALLOC_TYPE_DEVICE);
    Queue queue;
    queue.write(a.values, input);
    queue.step(a.values, 1);
    OL(olMemcpy(queue.handle, b.values, gpu, a.values, gpu, bytes));
    queue.step(b.values, 2);
    CHECK_EQUAL(queue.read(b.values), afterSteps(input, {1, 2}));
  }
}

// More launches than the ring has slots.
void longQueue() {
  auto addends = randomIntegers<unsigned>(1200);
  Memory memory(OL_ALLOC_TYPE_DEVICE);
  Queue queue;
  queue.write(memory.values, input);
  for (unsigned addend : addends) queue.step(memory.values, addend);
  CHECK_EQUAL(queue.read(memory.values), afterSteps(input, addends));
}

void fills() {
  Memory memory(OL_ALLOC_TYPE_DEVICE);
  Queue queue;
  for (unsigned length : {1, 4}) {
    OL(olMemFill(queue.handle, memory.values, length * sizeof(unsigned), input.data(), bytes));
    CHECK_EQUAL(queue.read(memory.values), tabulate<unsigned>(n, [&](size_t i) { return input[i % length]; }));
  }
}

// LLVM 22 calls an event complete while the work before it still runs, so this asks the queues instead.
void events() {
  Memory memory(OL_ALLOC_TYPE_DEVICE), flag(OL_ALLOC_TYPE_HOST);
  Queue producer, consumer;
  ol_event_handle_t produced;
  producer.write(memory.values, input);
  *flag.values = 0;
  producer.launch("await_flag", 1, 1, flag.values);
  producer.step(memory.values, 1);
  OL(olCreateEvent(producer.handle, &produced));
  OL(olWaitEvents(consumer.handle, &produced, 1));
  consumer.step(memory.values, 2);
  CHECK(!producer.isEmpty() && !consumer.isEmpty());
  __atomic_store_n(flag.values, 1, __ATOMIC_RELEASE);
  CHECK_EQUAL(consumer.read(memory.values), afterSteps(input, {1, 2}));
  OL(olSyncEvent(produced));
  CHECK(producer.isEmpty());
  OL(olDestroyEvent(produced));
}

void hostFunctions() {
  auto hostStep = [](void *memory) {
    for (unsigned *value = static_cast<unsigned *>(memory), *end = value + n; value < end; value++)
      *value = *value * 3 + 2;
  };
  Memory memory(OL_ALLOC_TYPE_HOST);
  Queue queue;
  queue.write(memory.values, input);
  queue.step(memory.values, 1);
  OL(olLaunchHostFunction(queue.handle, hostStep, memory.values));
  queue.step(memory.values, 3);
  CHECK_EQUAL(queue.read(memory.values), afterSteps(input, {1, 2, 3}));
}

void *global(const char *name) {
  ol_symbol_handle_t variable = symbol(name, OL_SYMBOL_KIND_GLOBAL_VARIABLE);
  void *address;
  size_t size;
  OL(olGetSymbolInfo(variable, OL_SYMBOL_INFO_GLOBAL_VARIABLE_ADDRESS, sizeof address, &address));
  OL(olGetSymbolInfo(variable, OL_SYMBOL_INFO_GLOBAL_VARIABLE_SIZE, sizeof size, &size));
  CHECK_EQUAL(size, sizeof(unsigned));
  return address;
}

void globals() {
  Memory memory(OL_ALLOC_TYPE_DEVICE);
  Queue queue;
  CHECK_EQUAL(queue.read(global("factor"), 1)[0], 3u);
  unsigned launches = queue.read(global("launches"), 1)[0];
  queue.write(memory.values, input);
  queue.write(global("factor"), {10});
  queue.step(memory.values, 1);
  CHECK_EQUAL(queue.read(memory.values), tabulate<unsigned>(n, [](size_t i) { return input[i] * 10 + 1; }));
  CHECK_EQUAL(queue.read(global("launches"), 1)[0], launches + 1);
  queue.write(global("factor"), {3});
}

bool noteDevice(ol_device_handle_t device, void *) {
  ol_platform_handle_t platform;
  ol_platform_backend_t backend;
  OL(olGetDeviceInfo(device, OL_DEVICE_INFO_PLATFORM, sizeof platform, &platform));
  OL(olGetPlatformInfo(platform, OL_PLATFORM_INFO_BACKEND, sizeof backend, &backend));
  if (backend == OL_PLATFORM_BACKEND_AMDGPU) gpu = device;
  if (backend == OL_PLATFORM_BACKEND_HOST) host = device;
  return true;
}

int main(int argc, char **argv) {
  OL(olInit());
  OL(olIterateDevices(noteDevice, nullptr));
  CHECK(gpu && host);
  CHECK(std::getenv("KERNELS"));
  std::ifstream file(std::getenv("KERNELS"), std::ios::binary);
  const std::vector<char> image(std::istreambuf_iterator<char>(file), {});
  OL(olCreateProgram(gpu, image.data(), image.size(), &program));
  int status = runCases(argc, argv,
                        {CASE(copiesAndKernels), CASE(longQueue), CASE(fills), CASE(events), CASE(hostFunctions),
                         CASE(globals)});
  OL(olDestroyProgram(program));
  OL(olShutDown());
  return status;
}

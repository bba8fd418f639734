// Virtual memory, memory that processes share, and SVM. It needs HIP 7's headers, and runs on HIP 6 too.
#include "hip.h"

#include <atomic>
#include <csignal>
#include <string>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

constexpr size_t chunk = 64 << 10, words = chunk / sizeof(unsigned);

bool isHIP7() {
  int version;
  HIP(hipRuntimeGetVersion(&version));
  return version >= 70000000;
}

int attribute(hipDeviceAttribute_t which) {
  int value;
  HIP(hipDeviceGetAttribute(&value, which, 0));
  return value;
}

std::vector<unsigned> download(const unsigned *from, size_t n) {
  std::vector<unsigned> values(n);
  HIP(hipMemcpy(values.data(), from, n * sizeof *from, hipMemcpyDeviceToHost));
  return values;
}

void upload(unsigned *to, const std::vector<unsigned> &values) {
  HIP(hipMemcpy(to, values.data(), values.size() * sizeof *to, hipMemcpyHostToDevice));
}

void stepNow(unsigned *values, size_t n, unsigned addend) {
  launchStep(nullptr, values, n, addend);
  HIP(hipDeviceSynchronize());
}

unsigned *reserve(size_t bytes) {
  void *addresses;
  HIP(hipMemAddressReserve(&addresses, bytes, 0, nullptr, 0));
  return static_cast<unsigned *>(addresses);
}

hipMemGenericAllocationHandle_t create(size_t bytes, hipError_t want = hipSuccess) {
  hipMemAllocationProp properties{};
  properties.type = hipMemAllocationTypePinned;
  properties.location.type = hipMemLocationTypeDevice;
  properties.requestedHandleType = hipMemHandleTypePosixFileDescriptor;
  hipMemGenericAllocationHandle_t memory;
  HIP_RETURNS(want, hipMemCreate(&memory, bytes, &properties, 0));
  return memory;
}

void allow(unsigned *at, hipMemAccessFlags flags) {
  hipMemAccessDesc access{{hipMemLocationTypeDevice, 0}, flags};
  HIP(hipMemSetAccess(at, chunk, &access, 1));
}

unsigned *map(unsigned *at, hipMemGenericAllocationHandle_t memory) {
  HIP(hipMemMap(at, chunk, 0, memory, 0));
  allow(at, hipMemAccessFlagsProtReadWrite);
  return at;
}

__global__ void loadAcross(unsigned *from, uint4 *to) { __builtin_memcpy(to, from, sizeof *to); }

// It grows as llama.cpp's pool does, releasing each handle once it is mapped.
void growth() {
  CHECK(attribute(hipDeviceAttributeVirtualMemoryManagementSupported));
  unsigned *values = reserve(32ull << 30);
  std::vector<unsigned> want;
  for (unsigned i = 0; i < 4; i++) {
    auto memory = create(chunk);
    auto more = randomIntegers<unsigned>(words, i);
    upload(map(values + i * words, memory), more);
    HIP(hipMemRelease(memory));
    want.insert(want.end(), more.begin(), more.end());
    stepNow(values, want.size(), i);
    want = afterSteps(want, {i});
  }
  CHECK_EQUAL(download(values, want.size()), want);

  allow(values + words, hipMemAccessFlagsProtRead);
  unsigned long long flags;
  hipMemLocation device{hipMemLocationTypeDevice, 0};
  HIP(hipMemGetAccess(&flags, &device, values + words));
  CHECK_EQUAL(flags, hipMemAccessFlagsProtRead);
  DeviceArray<unsigned> four(4);
  loadAcross<<<1, 1>>>(values + words - 2, reinterpret_cast<uint4 *>(four.get()));
  CHECK_EQUAL(four.read(), std::vector<unsigned>(&want[words - 2], &want[words + 2]));
  for (unsigned i = 0; i < 4; i++) HIP(hipMemUnmap(values + i * words, chunk));
  HIP(hipMemAddressFree(values, 32ull << 30));
}

void aliases() {
  auto memory = create(chunk);
  unsigned *first = map(reserve(chunk), memory), *second = map(reserve(chunk), memory);
  auto values = randomIntegers<unsigned>(words);
  upload(first, values);
  stepNow(second, words, 1);

  int fd;
  hipMemGenericAllocationHandle_t retained, imported;
  HIP(hipMemRetainAllocationHandle(&retained, first));
  CHECK(retained == memory);
  HIP(hipMemExportToShareableHandle(&fd, memory, hipMemHandleTypePosixFileDescriptor, 0));
  void *shareable = isHIP7() ? reinterpret_cast<void *>(intptr_t(fd)) : &fd;
  HIP(hipMemImportFromShareableHandle(&imported, shareable, hipMemHandleTypePosixFileDescriptor));
  close(fd);
  unsigned *third = map(reserve(chunk), imported);
  stepNow(third, words, 2);
  stepNow(first, words, 3);
  for (unsigned *alias : {first, second, third}) {
    CHECK_EQUAL(download(alias, words), afterSteps(values, {1, 2, 3}));
    HIP(hipMemUnmap(alias, chunk));
    HIP(hipMemAddressFree(alias, chunk));
  }
  for (auto handle : {memory, retained, imported}) HIP(hipMemRelease(handle));
}

void limit() {
  size_t free, total;
  HIP(hipMemGetInfo(&free, &total));
  size_t most = total / 3 * 2 / chunk * chunk;
  auto memory = create(most);
  void *more;
  HIP_RETURNS(hipErrorOutOfMemory, hipMalloc(&more, most));
  create(most, hipErrorOutOfMemory);
  (void)hipGetLastError();
  HIP(hipMemRelease(memory));
  HIP(hipMemRelease(create(most)));
}

// HIP may build both on virtual memory.
void poolsAndGraphs() {
  Stream stream;
  auto values = randomIntegers<unsigned>(1000);
  DeviceArray<unsigned> kept(values);
  auto enqueue = [&] {
    unsigned *scratch;
    HIP(hipMallocAsync(reinterpret_cast<void **>(&scratch), kept.bytes(), stream));
    HIP(hipMemcpyAsync(scratch, kept, kept.bytes(), hipMemcpyDeviceToDevice, stream));
    launchStep(stream, scratch, kept.size, 5);
    HIP(hipMemcpyAsync(kept, scratch, kept.bytes(), hipMemcpyDeviceToDevice, stream));
    HIP(hipFreeAsync(scratch, stream));
  };
  enqueue();
  hipGraph_t graph;
  hipGraphExec_t instance;
  HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  enqueue();
  HIP(hipStreamEndCapture(stream, &graph));
  HIP(hipGraphInstantiate(&instance, graph, nullptr, nullptr, 0));
  for (int i = 0; i < 2; i++) {
    HIP(hipGraphLaunch(instance, stream));
    HIP(hipStreamSynchronize(stream));
  }
  CHECK_EQUAL(kept.read(), afterSteps(values, {5, 5, 5}));
  HIP(hipGraphExecDestroy(instance));
  HIP(hipGraphDestroy(graph));
}

int rangeAttribute(hipMemRangeAttribute which, unsigned *at, size_t bytes) {
  int value;
  HIP(hipMemRangeGetAttribute(&value, sizeof value, which, at, bytes));
  return value;
}

void advice() {
  CHECK(attribute(hipDeviceAttributeManagedMemory));
  for (int round = 0; round < 40; round++) { // until addresses come again
    unsigned *values;
    HIP(hipMallocManaged(&values, 2 * chunk));
    CHECK_EQUAL(rangeAttribute(hipMemRangeAttributeReadMostly, values, chunk), 0);
    CHECK_EQUAL(rangeAttribute(hipMemRangeAttributeLastPrefetchLocation, values, chunk), hipInvalidDeviceId);
    HIP(hipMemAdvise(values, chunk, hipMemAdviseSetReadMostly, 0));
    HIP(hipMemAdvise(values, 2 * chunk, hipMemAdviseSetPreferredLocation, hipCpuDeviceId));
    HIP(hipMemAdvise(values + words, chunk, hipMemAdviseSetAccessedBy, 0));
    values[words] = 2;
    HIP(hipMemPrefetchAsync(values, 2 * chunk, 0, nullptr));
    stepNow(values, 2 * words, 1);
    CHECK_EQUAL(values[words], 7u);
    CHECK_EQUAL(rangeAttribute(hipMemRangeAttributeReadMostly, values, chunk), 1);
    CHECK_EQUAL(rangeAttribute(hipMemRangeAttributeReadMostly, values, 2 * chunk), 0);
    CHECK_EQUAL(rangeAttribute(hipMemRangeAttributePreferredLocation, values, 2 * chunk), hipCpuDeviceId);
    CHECK_EQUAL(rangeAttribute(hipMemRangeAttributeAccessedBy, values, chunk), hipInvalidDeviceId);
    CHECK_EQUAL(rangeAttribute(hipMemRangeAttributeAccessedBy, values + words, chunk), 0);
    CHECK_EQUAL(rangeAttribute(hipMemRangeAttributeLastPrefetchLocation, values, 2 * chunk), 0);
    CHECK_EQUAL(rangeAttribute(hipMemRangeAttributeCoherencyMode, values, chunk), hipMemRangeCoherencyModeFineGrain);
    HIP(hipMemAdvise(values, chunk, hipMemAdviseSetCoarseGrain, 0));
    CHECK_EQUAL(rangeAttribute(hipMemRangeAttributeCoherencyMode, values, chunk), hipMemRangeCoherencyModeCoarseGrain);
    HIP(hipFree(values));
  }
}

// The rest runs only if it is named.

template <class T> void send(int fd, const T &value) { CHECK(write(fd, &value, sizeof value) == sizeof value); }

template <class T> T receive(int fd) {
  T value;
  CHECK(read(fd, &value, sizeof value) == sizeof value);
  return value;
}

// The child exports buffers and an event, and is killed while the parent has one of those buffers open.
void twoProcesses() {
  int up[2], down[2];
  CHECK(pipe(up) == 0 && pipe(down) == 0);
  auto values = randomIntegers<unsigned>(1000);
  pid_t child = fork();
  if (child == 0) {
    close(up[0]), close(down[1]);
    DeviceArray<unsigned> shared(values);
    unsigned *blank;
    HIP(hipMalloc(&blank, 3 << 20));
    Event done(hipEventInterprocess | hipEventDisableTiming);
    Stream stream;
    hipIpcMemHandle_t handles[2];
    hipIpcEventHandle_t event;
    HIP(hipIpcGetMemHandle(&handles[0], shared));
    HIP(hipIpcGetMemHandle(&handles[1], blank));
    HIP(hipIpcGetEventHandle(&event, done));
    Gate gate(stream);
    launchStep(stream, shared, shared.size, 1);
    HIP(hipEventRecord(done, stream));
    send(up[1], handles[0]), send(up[1], handles[1]), send(up[1], event);
    receive<char>(down[0]);
    gate.open();
    HIP(hipStreamSynchronize(stream));
    send(up[1], 'd');
    receive<char>(down[0]);
    CHECK_EQUAL(shared.read(), afterSteps(values, {1, 2}));
    stepNow(blank, values.size(), 4); // Only the other process has written it.
    CHECK_EQUAL(download(blank, values.size()), afterSteps(values, {4}));
    raise(SIGKILL);
  }
  close(up[1]), close(down[0]);
  auto first = receive<hipIpcMemHandle_t>(up[0]), second = receive<hipIpcMemHandle_t>(up[0]);
  auto event = receive<hipIpcEventHandle_t>(up[0]);
  unsigned *shared, *blank;
  hipEvent_t done;
  HIP(hipIpcOpenMemHandle(reinterpret_cast<void **>(&shared), first, hipIpcMemLazyEnablePeerAccess));
  HIP(hipIpcOpenMemHandle(reinterpret_cast<void **>(&blank), second, hipIpcMemLazyEnablePeerAccess));
  HIP(hipIpcOpenEventHandle(&done, event));
  std::printf("event %s\n", event.reserved);
  upload(blank, values);
  HIP(hipIpcCloseMemHandle(blank));
  if (isHIP7()) CHECK_NOT_READY(hipEventQuery(done));
  send(down[1], 'g');
  if (!isHIP7()) receive<char>(up[0]); // HIP 6.3 never writes a record of the event to where others could see it.
  HIP(hipEventSynchronize(done));
  stepNow(shared, values.size(), 2);
  send(down[1], 's');

  int status;
  CHECK(waitpid(child, &status, 0) == child && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
  stepNow(shared, values.size(), 3);
  CHECK_EQUAL(download(shared, values.size()), afterSteps(values, {1, 2, 3}));
  HIP(hipIpcCloseMemHandle(shared));
  CHECK(hipIpcOpenMemHandle(reinterpret_cast<void **>(&blank), second, hipIpcMemLazyEnablePeerAccess) != hipSuccess);
}

// Returns an event of another process's, which is killed while the event is pending.
hipEvent_t eventOfKilledProcess() {
  int up[2];
  CHECK(pipe(up) == 0);
  pid_t child = fork();
  if (child == 0) {
    Event done(hipEventInterprocess | hipEventDisableTiming);
    Stream stream;
    hipIpcEventHandle_t handle;
    HIP(hipIpcGetEventHandle(&handle, done));
    Gate gate(stream);
    HIP(hipEventRecord(done, stream));
    send(up[1], handle);
    pause();
  }
  close(up[1]);
  auto handle = receive<hipIpcEventHandle_t>(up[0]);
  std::printf("event %s\n", handle.reserved);
  std::fflush(stdout);
  hipEvent_t event;
  HIP(hipIpcOpenEventHandle(&event, handle));
  struct stat file;
  CHECK(stat((std::string("/dev/shm") + handle.reserved).c_str(), &file) == 0 && (file.st_mode & 077) == 0);
  CHECK(kill(child, SIGKILL) == 0 && waitpid(child, nullptr, 0) == child);
  return event;
}

void hostWaitsForKilled() { (void)hipEventSynchronize(eventOfKilledProcess()); }

void streamWaitsForKilled() {
  hipEvent_t event = eventOfKilledProcess();
  Stream stream;
  HIP(hipStreamWaitEvent(stream, event, 0));
  (void)hipStreamSynchronize(stream);
}

// It goes on for longer than the runtime takes to end a wait.
void hostQueriesKilled() {
  hipEvent_t event = eventOfKilledProcess();
  for (int i = 0; i < 1000; i++, usleep(1000)) CHECK_NOT_READY(hipEventQuery(event));
}

// A dead process that had only opened the event does not make the creator's own record hopeless.
void waiterIsKilled() {
  int down[2];
  CHECK(pipe(down) == 0);
  pid_t child = fork();
  if (child == 0) {
    hipEvent_t event;
    HIP(hipIpcOpenEventHandle(&event, receive<hipIpcEventHandle_t>(down[0])));
    raise(SIGKILL);
  }
  Event done(hipEventInterprocess | hipEventDisableTiming);
  Stream stream;
  hipIpcEventHandle_t handle;
  HIP(hipIpcGetEventHandle(&handle, done));
  std::printf("event %s\n", handle.reserved);
  send(down[1], handle);
  CHECK(waitpid(child, nullptr, 0) == child);
  Gate gate(stream);
  HIP(hipEventRecord(done, stream));
  std::thread opener([&] { sleep(1), gate.open(); });
  HIP(hipEventSynchronize(done));
  opener.join();
}

// The host can write a GPU's memory through the large BAR, also while another thread exports it.
void storesDuringExport() {
  constexpr size_t n = 8 << 20;
  for (int round = 0; round < 4; round++) {
    DeviceArray<unsigned> buffer(std::vector<unsigned>(n, 1));
    volatile unsigned *count = buffer;
    std::atomic<bool> exported{false};
    unsigned want = 1;
    std::thread counter([&] {
      for (; !exported; want++) *count = *count + 1;
    });
    while (*count == 1) {}
    hipIpcMemHandle_t handle;
    HIP(hipIpcGetMemHandle(&handle, buffer));
    exported = true;
    counter.join();
    CHECK_EQUAL(unsigned(*count), want);
  }
}

unsigned *mapPages(size_t bytes, int protection) {
  return static_cast<unsigned *>(mmap(nullptr, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

unsigned staticValues[100];

void pageable() {
  CHECK(attribute(hipDeviceAttributePageableMemoryAccess));
  auto values = randomIntegers<unsigned>(99), heap = values;
  unsigned stack[100], *pages = mapPages(2 * chunk, PROT_READ | PROT_WRITE);
  munmap(pages + words, chunk); // The last wave's idle lanes point into the hole.
  for (unsigned *at : {heap.data(), stack, staticValues, pages + words - values.size()}) {
    std::copy(values.begin(), values.end(), at);
    stepNow(at, values.size(), 9);
    CHECK_EQUAL(std::vector<unsigned>(at, at + values.size()), afterSteps(values, {9}));
  }
}

// Each of these prints what the report must mention, and should not come back.
void fault(const char *report, unsigned *at) {
  std::printf("expect %s\n", report);
  launchStep(nullptr, at, 1, 0);
  (void)hipDeviceSynchronize();
}

void unmapped() { fault("nothing is mapped", map(reserve(2 * chunk), create(chunk)) + words); }

void readOnly() {
  unsigned *values = map(reserve(chunk), create(chunk));
  allow(values, hipMemAccessFlagsProtRead);
  fault("not been given access for writing", values);
}

void otherGPU() {
  unsigned *values = map(reserve(chunk), create(chunk));
  HIP(hipSetDevice(1));
  fault("this GPU has not been given access", values);
}

void poolOverrun() {
  unsigned *values;
  HIP(hipMallocAsync(reinterpret_cast<void **>(&values), 1000, nullptr));
  fault("0 bytes past the end", values + 250);
}

void managedOverrun() {
  unsigned *values;
  HIP(hipMallocManaged(&values, 1000));
  fault("0 bytes past the end", values + 250);
}

void protectedPage() { fault("in pageable host memory that is unmapped or protected", mapPages(chunk, PROT_READ)); }

int main(int argc, char **argv) {
  if (argc == 1)
    return runCases(argc, argv, {CASE(growth), CASE(aliases), CASE(limit), CASE(poolsAndGraphs), CASE(advice)});
  return runCases(argc, argv,
                  {CASE(growth), CASE(aliases), CASE(limit), CASE(poolsAndGraphs), CASE(advice), CASE(twoProcesses),
                   CASE(pageable), CASE(unmapped), CASE(readOnly), CASE(otherGPU), CASE(poolOverrun),
                   CASE(managedOverrun), CASE(protectedPage), CASE(hostWaitsForKilled), CASE(streamWaitsForKilled),
                   CASE(hostQueriesKilled), CASE(waiterIsKilled), CASE(storesDuringExport)});
}

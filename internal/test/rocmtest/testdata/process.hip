// HIP programs that use signals, threads, mappings and children. Usage: process CASE
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "hip.h"

// HIP starts before main for it, and frees it in an exit handler.
__managed__ int managed;

static volatile sig_atomic_t ticks;

static void tick(int) {
  volatile char room[128 << 10];
  for (size_t i = 0; i < sizeof room; i += 256) room[i] = -1;
  ticks = ticks + 1;
}

static void timerHandler() {
  DeviceArray<unsigned> values(64);
  std::vector<unsigned> addends;
  signal(SIGALRM, tick);
  itimerval period{{0, 300}, {0, 300}}, off{};
  setitimer(ITIMER_REAL, &period, nullptr);
  while (ticks < 500) {
    addends.push_back(addends.size());
    launchStep(nullptr, values, values.size, addends.back());
    HIP(hipDeviceSynchronize());
  }
  setitimer(ITIMER_REAL, &off, nullptr);
  CHECK_EQUAL(values.read(), afterSteps(std::vector<unsigned>(values.size), addends));
}

// The verdict comes from an exit handler, which still uses the GPU.
[[noreturn]] static void leaveByThreadExit() {
  static DeviceArray<unsigned> values(64);
  std::atexit([] {
    launchStep(nullptr, values, values.size, 7);
    CHECK_EQUAL(values.read(), std::vector<unsigned>(values.size, 7));
    std::puts("PASS");
  });
  pthread_exit(nullptr);
}

__global__ void greet() { printf("hello %d\n", managed); }

static void threadExitUnused() {
  int count;
  HIP(hipGetDeviceCount(&count));
  std::atexit([] { std::puts("PASS"); });
  pthread_exit(nullptr);
}

static void threadExit() { leaveByThreadExit(); }

static void threadExitAfterPrintf() {
  greet<<<1, 1>>>();
  HIP(hipDeviceSynchronize());
  leaveByThreadExit();
}

__global__ void dawdle(unsigned *out) {
  for (int i = 0; i < 5000000; i++) atomicAdd(out, 1);
}

// The last thread is not the main one, and leaves a kernel and a callback behind.
static void threadExitWithCallback() {
  static bool called;
  std::thread([] {
    unsigned *counter;
    hipStream_t stream;
    HIP(hipMalloc(&counter, sizeof *counter));
    HIP(hipMemset(counter, 0, sizeof *counter));
    HIP(hipStreamCreate(&stream));
    std::atexit([] { std::puts(called ? "PASS" : "the callback was lost"); });
    dawdle<<<1, 1, 0, stream>>>(counter);
    HIP(hipStreamAddCallback(stream, [](hipStream_t, hipError_t, void *) { called = true; }, nullptr, 0));
  }).detach();
  pthread_exit(nullptr);
}

// Returns the wait status of a child that exits with 1 if body says that it has succeeded.
template <class Body> static int inChild(Body body) {
  if (fork() == 0) {
    alarm(60);
    std::exit(body() == hipSuccess);
  }
  int status;
  CHECK(wait(&status) > 0);
  return status;
}

template <class Body> static void checkRefused(Body body) {
  int status = inChild(body);
  CHECK(status == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT));
}

// Each child draws one line, unless it only exits.
static void forkedChildren() {
  DeviceArray<unsigned> values(1 << 20);
  PinnedArray<unsigned> pinned(values.size);
  std::vector<unsigned> pageable(values.size);
  Stream stream;
  greet<<<1, 1>>>();
  launchStep(stream, values, values.size, 1);
  HIP(hipDeviceSynchronize());
  CHECK_EQUAL(inChild([] { return hipErrorUnknown; }), 0);
  checkRefused([] {
    void *p;
    return hipMalloc(&p, 64 << 20);
  });
  checkRefused([&] {
    step<<<1, 1>>>(values, 1, 1);
    return hipGetLastError();
  });
  checkRefused([&] { return hipMemcpy(pinned, values, values.bytes(), hipMemcpyDeviceToHost); });
  checkRefused([&] { return hipMemcpy(values, pageable.data(), values.bytes(), hipMemcpyHostToDevice); });
  checkRefused([&] { return hipMemset(values, 0, values.bytes()); });
  Gate gate(stream);
  CHECK_EQUAL(inChild([] { return hipErrorUnknown; }), 0);
  checkRefused([&] { return hipStreamSynchronize(stream); });
  checkRefused([&] {
    hipError_t status;
    while ((status = hipStreamQuery(stream)) == hipErrorNotReady) {}
    return status;
  });
  gate.open();
  HIP(hipStreamSynchronize(stream));
  CHECK_EQUAL(values.read(), std::vector<unsigned>(values.size, 1));
}

__global__ void scatter(unsigned *values, unsigned n) { values[globalIndex() * 7919 % n] += 1; }

template <bool scattered> static void unmappedRegistered() {
  constexpr unsigned n = 1 << 16;
  void *mapping = mmap(nullptr, 4 * n, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  auto *host = static_cast<unsigned *>(mapping);
  unsigned *device;
  HIP(hipHostRegister(host, 4 * n, hipHostRegisterDefault));
  HIP(hipHostGetDevicePointer(reinterpret_cast<void **>(&device), host, 0));
  for (int round = 0; round < 2; round++) {
    if (round == 1) munmap(host + n / 2, 2 * n);
    scattered ? scatter<<<blocksFor(n), blockSize>>>(device, n) : launchStep(nullptr, device, n, 1);
    (void)hipDeviceSynchronize();
  }
}

__global__ void fetch(unsigned *to, const unsigned *from) { *to = *from; }

// The kernel is compiled once the page is gone, and its code must not take the page's place.
static void unmappedBeforeFirstUse() {
  DeviceArray<unsigned> result(1);
  launchStep(nullptr, result, 1, 1);
  HIP(hipDeviceSynchronize());
  void *page = mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), *device;
  HIP(hipHostRegister(page, 4096, hipHostRegisterDefault));
  HIP(hipHostGetDevicePointer(&device, page, 0));
  munmap(page, 4096);
  fetch<<<1, 1>>>(result, static_cast<unsigned *>(device));
  (void)hipDeviceSynchronize();
}

static void unmappedContiguous() { unmappedRegistered<false>(); }
static void unmappedScattered() { unmappedRegistered<true>(); }

int main(int argc, char **argv) {
  return runCases(argc, argv,
                  {CASE(timerHandler), CASE(threadExitUnused), CASE(threadExit), CASE(threadExitAfterPrintf),
                   CASE(threadExitWithCallback), CASE(forkedChildren), CASE(unmappedContiguous),
                   CASE(unmappedScattered), CASE(unmappedBeforeFirstUse)});
}

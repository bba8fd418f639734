// What HIP 7 has gained. It is compiled with HIP 7's own headers.
#include "hip.h"

constexpr size_t n = 10'000;
const auto input = randomIntegers<unsigned>(n);

void properties() {
  hipDeviceProp_t p;
  HIP(hipGetDeviceProperties(&p, 0));
  CHECK(!std::strstr(p.gcnArchName, "generic"));
  CHECK(p.multiProcessorCount > 0 && p.totalGlobalMem > 0 && p.maxThreadsPerBlock == 1024);
  for (int size : p.maxGridSize) CHECK(size >= 65535);
}

__global__ void reverseThroughScratch(unsigned *values, unsigned count) {
  volatile unsigned kept[500];
  for (unsigned i = 0; i < count; i++) kept[i] = values[i];
  for (unsigned i = 0; i < count; i++) values[i] = kept[count - 1 - i];
}

// The limit is on what a queue keeps, so a kernel may use more.
void scratchLimit() {
  size_t most, current;
  HIP(hipDeviceGetLimit(&most, hipExtLimitScratchMax));
  HIP(hipDeviceSetLimit(hipExtLimitScratchCurrent, 1024));
  HIP(hipDeviceGetLimit(&current, hipExtLimitScratchCurrent));
  CHECK_EQUAL(current, 1024u);
  CHECK(hipDeviceSetLimit(hipExtLimitScratchCurrent, most + 1) != hipSuccess);
  (void)hipGetLastError();

  std::vector<unsigned> first(input.begin(), input.begin() + 500);
  DeviceArray<unsigned> values(first);
  reverseThroughScratch<<<1, 1>>>(values, values.size);
  CHECK_EQUAL(values.read(), std::vector<unsigned>(first.rbegin(), first.rend()));
}

void batchCopy() {
  DeviceArray<unsigned> first(n), second(n), stepped(input);
  Stream stream;
  launchStep(stream, stepped, n, 1);
  void *to[] = {first, second}, *from[] = {const_cast<unsigned *>(input.data()), stepped};
  size_t sizes[] = {first.bytes(), second.bytes()}, failed;
  HIP(hipMemcpyBatchAsync(to, from, sizes, 2, nullptr, nullptr, 0, &failed, stream));
  HIP(hipStreamSynchronize(stream));
  CHECK_EQUAL(first.read(), input);
  CHECK_EQUAL(second.read(), afterSteps(input, {1}));
}

void arraysNeedImageSupport() {
  int supported;
  HIP(hipDeviceGetAttribute(&supported, hipDeviceAttributeImageSupport, 0));
  hipArray_t array;
  auto format = hipCreateChannelDesc<float>();
  CHECK((hipMallocArray(&array, &format, 16, 16) == hipSuccess) == (supported != 0));
  (void)hipGetLastError();
}

int main(int argc, char **argv) {
  return runCases(argc, argv, {CASE(properties), CASE(scratchLimit), CASE(batchCopy), CASE(arraysNeedImageSupport)});
}

// Kernels that go wrong. Each case prints what the report must mention, and should not come back.
#include "hip.h"

#include <cassert>

__global__ void scribble(int *values, int index) { values[index] = 1; }

void launchScribble(int *values, int index) {
  std::printf("expect scribble(int*, int)\nexpect %#zx\n", reinterpret_cast<size_t>(values) + index * sizeof(int));
  scribble<<<1, 1>>>(values, index);
  (void)hipDeviceSynchronize();
}

void outOfBounds() {
  DeviceArray<int> values(1024);
  std::printf("expect %p\nexpect %zu\n", values.get(), values.bytes());
  launchScribble(values, values.size + 2);
}

void useAfterFree() {
  int *values;
  scribble<<<1, 1>>>(DeviceArray<int>(1).get(), 0); // HIP's first launch allocates, and might reuse the address.
  HIP(hipMalloc(&values, 4096));
  HIP(hipFree(values));
  launchScribble(values, 3);
}

void nullPointer() { launchScribble(nullptr, 100); }

void pageableMemory() {
  std::vector<int> values(100);
  launchScribble(values.data(), 0);
}

__global__ void insist(unsigned limit) { assert(threadIdx.x < limit); }

void failedAssertion() {
  std::puts("expect insist(unsigned int)\nexpect threadIdx.x < limit");
  insist<<<1, 64>>>(63);
  (void)hipDeviceSynchronize();
}

// The rest is for --check. Each is correct for one value of freed.
template <size_t bytes, bool freed> void lateUse() {
  int *values, *other;
  HIP(hipMalloc(&values, bytes));
  if (freed) HIP(hipFree(values));
  for (int i = 0; i < 1000; i++) {
    HIP(hipMalloc(&other, bytes));
    if (i % 25) HIP(hipFree(other));
  }
  launchScribble(values, 3);
}

template <bool freed> void registeredUse() {
  std::vector<int> values(10000);
  void *onDevice;
  HIP(hipHostRegister(values.data(), 40000, hipHostRegisterDefault));
  HIP(hipHostGetDevicePointer(&onDevice, values.data(), 0));
  if (freed) HIP(hipHostUnregister(values.data()));
  launchScribble(static_cast<int *>(onDevice), 5000);
  HIP(hipHostUnregister(values.data()));
}

template <bool freed> void allocation() {
  void *values;
  HIP(hipMalloc(&values, 12345));
  if (freed) HIP(hipFree(values));
}

int main(int argc, char **argv) {
  return runCases(argc, argv,
                  {CASE(outOfBounds), CASE(useAfterFree), CASE(nullPointer), CASE(pageableMemory),
                   CASE(failedAssertion), CASE(lateUse<4096, true>), CASE(lateUse<4096, false>),
                   CASE(lateUse<3000000, true>), CASE(lateUse<3000000, false>), CASE(registeredUse<true>),
                   CASE(registeredUse<false>), CASE(allocation<true>), CASE(allocation<false>)});
}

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

int main(int argc, char **argv) {
  return runCases(argc, argv,
                  {CASE(outOfBounds), CASE(useAfterFree), CASE(nullPointer), CASE(pageableMemory),
                   CASE(failedAssertion)});
}

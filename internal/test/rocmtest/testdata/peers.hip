// Two GPUs.
#include "hip.h"

#include <thread>

constexpr size_t n = 100'000;
const auto input = randomIntegers<unsigned>(n);

void bothAreListed() {
  int count;
  HIP(hipGetDeviceCount(&count));
  CHECK_EQUAL(count, 2);
  char busIds[2][32];
  for (int device : {0, 1}) HIP(hipDeviceGetPCIBusId(busIds[device], sizeof busIds[device], device));
  CHECK(std::strcmp(busIds[0], busIds[1]) != 0);
}

__device__ int owner;

void eachHasItsOwnGlobals() {
  for (int device : {0, 1}) {
    HIP(hipSetDevice(device));
    HIP(hipMemcpyToSymbol(HIP_SYMBOL(owner), &device, sizeof device));
  }
  for (int device : {0, 1}) {
    int got = -1;
    HIP(hipSetDevice(device));
    HIP(hipMemcpyFromSymbol(&got, HIP_SYMBOL(owner), sizeof got));
    CHECK_EQUAL(got, device);
  }
}

void peerCopies() {
  HIP(hipSetDevice(0));
  DeviceArray<unsigned> first(input);
  HIP(hipSetDevice(1));
  DeviceArray<unsigned> second(n);
  Stream stream;
  HIP(hipMemcpyPeer(second, 1, first, 0, first.bytes()));
  HIP(hipDeviceSynchronize());
  launchStep(stream, second, n, 1);
  HIP(hipMemcpyPeerAsync(first, 0, second, 1, first.bytes(), stream));
  HIP(hipStreamSynchronize(stream));
  HIP(hipSetDevice(0));
  CHECK_EQUAL(first.read(), afterSteps(input, {1}));
}

void kernelUsesPeerMemory() {
  int possible;
  HIP(hipDeviceCanAccessPeer(&possible, 1, 0));
  CHECK(possible);
  HIP(hipSetDevice(0));
  DeviceArray<unsigned> values(input);
  HIP(hipSetDevice(1));
  HIP(hipDeviceEnablePeerAccess(0, 0));
  launchStep(nullptr, values, n, 1);
  HIP(hipDeviceSynchronize());
  HIP(hipDeviceDisablePeerAccess(0));
  HIP(hipSetDevice(0));
  CHECK_EQUAL(values.read(), afterSteps(input, {1}));
}

void eventOfTheOtherDevice() {
  PinnedArray<unsigned> value(1);
  HIP(hipSetDevice(1));
  Stream consumer;
  HIP(hipSetDevice(0));
  Stream producer;
  Event produced;
  Gate gate(producer);
  launchStep(producer, value, 1, 1);
  HIP(hipEventRecord(produced, producer));

  HIP(hipSetDevice(1));
  CHECK_NOT_READY(hipEventQuery(produced));
  HIP(hipStreamWaitEvent(consumer, produced, 0));
  launchStep(consumer, value, 1, 2);
  CHECK_NOT_READY(hipStreamQuery(consumer));
  gate.open();
  HIP(hipEventSynchronize(produced));
  HIP(hipEventQuery(produced));
  HIP(hipStreamSynchronize(consumer));
  CHECK_EQUAL(value.read(), afterSteps({0}, {1, 2}));
}

void threadPerDevice() {
  auto work = [](int device) {
    HIP(hipSetDevice(device));
    auto addends = randomIntegers<unsigned>(10, device);
    DeviceArray<unsigned> values(input);
    for (unsigned addend : addends) launchStep(nullptr, values, n, addend);
    CHECK_EQUAL(values.read(), afterSteps(input, addends));
  };
  std::thread other(work, 1);
  work(0);
  other.join();
}

int main(int argc, char **argv) {
  return runCases(argc, argv,
                  {CASE(bothAreListed), CASE(eachHasItsOwnGlobals), CASE(peerCopies), CASE(kernelUsesPeerMemory),
                   CASE(eventOfTheOtherDevice), CASE(threadPerDevice)});
}

// Streams, events, callbacks and host threads.
#include "hip.h"

#include <chrono>
#include <csignal>
#include <thread>

constexpr size_t n = 1000;
const auto input = randomIntegers<unsigned>(n);

// More launches than HIP's largest ring has slots.
void longStream() {
  auto addends = randomIntegers<unsigned>(20000);
  DeviceArray<unsigned> value(1);
  Stream stream;
  for (unsigned addend : addends) launchStep(stream, value, 1, addend);
  HIP(hipStreamSynchronize(stream));
  CHECK_EQUAL(value.read(), afterSteps({0}, addends));
}

void waitForEachLaunch() {
  auto addends = randomIntegers<unsigned>(100);
  auto many = randomIntegers<unsigned>(100 * n);
  DeviceArray<unsigned> values(many);
  Stream stream;
  for (unsigned addend : addends) {
    launchStep(stream, values, many.size(), addend);
    HIP(hipStreamSynchronize(stream));
  }
  CHECK_EQUAL(values.read(), afterSteps(many, addends));
}

void independentStreams() {
  DeviceArray<unsigned> values(input);
  Stream held, running;
  Gate gate(held);
  launchStep(held, values, n, 2);
  launchStep(running, values, n, 1);
  HIP(hipStreamSynchronize(running));
  CHECK_NOT_READY(hipStreamQuery(held));
  gate.open();
  HIP(hipStreamSynchronize(held));
  HIP(hipStreamQuery(held));
  CHECK_EQUAL(values.read(), afterSteps(input, {1, 2}));
}

void nullStreamOrdersBlockingStreams() {
  DeviceArray<unsigned> values(input);
  Stream first(hipStreamDefault), last(hipStreamDefault);
  Gate gate(first);
  launchStep(first, values, n, 1);
  launchStep(nullptr, values, n, 2);
  launchStep(last, values, n, 3);
  gate.open();
  HIP(hipDeviceSynchronize());
  CHECK_EQUAL(values.read(), afterSteps(input, {1, 2, 3}));
}

void eventQueryAndSync() {
  for (unsigned flags : {hipEventDefault, hipEventBlockingSync, hipEventDisableTiming}) {
    PinnedArray<unsigned> value(1);
    Stream stream;
    Event before(flags), after(flags);
    HIP(hipEventRecord(before, stream));
    Gate gate(stream);
    launchStep(stream, value, 1, 7);
    HIP(hipEventRecord(after, stream));
    HIP(hipEventSynchronize(before));
    CHECK_NOT_READY(hipEventQuery(after));
    gate.open();
    HIP(hipEventSynchronize(after));
    CHECK_EQUAL(value[0], 7u);
    HIP(hipEventSynchronize(after));
    HIP(hipEventQuery(after));
    HIP(hipEventQuery(before));
  }
}

// Two streams take turns, ordered by one event that is recorded again and again.
void streamWaitsForEvent() {
  auto addends = randomIntegers<unsigned>(50);
  DeviceArray<unsigned> values(input);
  Stream streams[2];
  Event turn;
  Gate gate(streams[0]);
  for (size_t i = 0; i < addends.size(); i++) {
    launchStep(streams[i % 2], values, n, addends[i]);
    HIP(hipEventRecord(turn, streams[i % 2]));
    HIP(hipStreamWaitEvent(streams[1 - i % 2], turn, 0));
    if (i == 2) {
      CHECK_NOT_READY(hipStreamQuery(streams[1]));
      gate.open();
    }
  }
  HIP(hipEventSynchronize(turn));
  CHECK_EQUAL(values.read(), afterSteps(input, addends));
}

// The host's clock brackets the device's on both sides, however slow the machine is.
void eventTiming() {
  using Clock = std::chrono::steady_clock;
  auto millisecondsSince = [](Clock::time_point t) {
    return std::chrono::duration<float, std::milli>(Clock::now() - t).count();
  };
  Stream stream;
  Event start, stop;
  auto beforeStart = Clock::now();
  HIP(hipEventRecord(start, stream));
  HIP(hipEventSynchronize(start));
  auto afterStart = Clock::now();
  Gate gate(stream);
  HIP(hipEventRecord(stop, stream));
  float elapsed;
  CHECK_NOT_READY(hipEventElapsedTime(&elapsed, start, stop));
  std::this_thread::sleep_for(std::chrono::milliseconds(30));
  float atLeast = millisecondsSince(afterStart);
  gate.open();
  HIP(hipEventSynchronize(stop));
  float atMost = millisecondsSince(beforeStart);
  HIP(hipEventElapsedTime(&elapsed, start, stop));
  if (elapsed < atLeast * 0.99f || elapsed > atMost * 1.01f)
    FAIL("the events are ", elapsed, " ms apart, want ", atLeast, " to ", atMost);
}

// A callback runs after the work before it, and before the work after it.
void callbacks() {
  auto hostStep = [](hipStream_t, hipError_t status, void *value) {
    HIP(status);
    *static_cast<unsigned *>(value) = *static_cast<unsigned *>(value) * 3 + 1000;
  };
  PinnedArray<unsigned> value(1);
  Stream stream;
  Gate gate(stream);
  std::vector<unsigned> addends;
  for (unsigned i = 0; i < 8; i++) {
    launchStep(stream, value, 1, i);
    HIP(hipStreamAddCallback(stream, hostStep, value, 0));
    addends.insert(addends.end(), {i, 1000});
  }
  launchStep(stream, value, 1, 9);
  addends.push_back(9);
  CHECK_EQUAL(value[0], 0u);
  gate.open();
  HIP(hipStreamSynchronize(stream));
  CHECK_EQUAL(value.read(), afterSteps({0}, addends));
}

__global__ void echo(unsigned *ping, unsigned *pong, unsigned rounds) {
  for (unsigned round = 1; round <= rounds; round++) {
    while (__atomic_load_n(ping, __ATOMIC_ACQUIRE) != round) {}
    __atomic_store_n(pong, round, __ATOMIC_RELEASE);
  }
}

void hostTalksToRunningKernel() {
  constexpr unsigned rounds = 20;
  PinnedArray<unsigned> ping(1), pong(1);
  echo<<<1, 1>>>(ping.get(), pong.get(), rounds);
  for (unsigned round = 1; round <= rounds; round++) {
    __atomic_store_n(ping.get(), round, __ATOMIC_RELEASE);
    while (__atomic_load_n(pong.get(), __ATOMIC_ACQUIRE) != round) std::this_thread::yield();
  }
  HIP(hipDeviceSynchronize());
}

// More streams than HIP has hardware queues, so threads also meet on one ring.
void hostThreads() {
  Stream shared;
  std::vector<std::thread> threads;
  for (unsigned id = 0; id < 8; id++)
    threads.emplace_back([&shared, id] {
      Stream own;
      hipStream_t stream = id % 4 ? own : shared;
      for (unsigned round = 0; round < 5; round++) {
        auto addends = randomIntegers<unsigned>(20, id * 100 + round);
        DeviceArray<unsigned> values(input);
        Event done;
        for (unsigned addend : addends) launchStep(stream, values, n, addend);
        HIP(hipEventRecord(done, stream));
        HIP(hipEventSynchronize(done));
        CHECK_EQUAL(values.read(), afterSteps(input, addends));
      }
    });
  for (auto &thread : threads) thread.join();
}

// Test frameworks leave their thread without a signal stack, where a signal from Go's runtime would be fatal.
void withoutSignalStack() {
  DeviceArray<unsigned> first(1);
  stack_t none{nullptr, SS_DISABLE, 0};
  CHECK(sigaltstack(&none, nullptr) == 0);
  for (int i = 0; i < 10000; i++) CHECK_EQUAL(DeviceArray<int>(std::vector{i}).read()[0], i);
}

int main(int argc, char **argv) {
  return runCases(argc, argv,
                  {CASE(longStream), CASE(waitForEachLaunch), CASE(independentStreams),
                   CASE(nullStreamOrdersBlockingStreams), CASE(eventQueryAndSync), CASE(streamWaitsForEvent),
                   CASE(eventTiming), CASE(callbacks), CASE(hostTalksToRunningKernel), CASE(hostThreads),
                   CASE(withoutSignalStack)});
}

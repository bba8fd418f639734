// Races and reads of what nothing wrote, each with a corrected twin. Usage: races CASE faulty|correct
#include <unistd.h>

#include "hip.h"

// The kernels that the Go tests use. Its helper has the name of a C function.
#define raise raiseFlag
#include "../../checktest/testdata/races.cu"

constexpr int groups = 8, items = groups * 256;

bool fixed;

struct Memory {
  DeviceArray<int> data{tabulate<int>(2 * items, [](size_t i) { return i; })}, flags{2 * items}, out{2 * items};
  int *fresh;

  Memory() { HIP(hipMalloc(&fresh, data.bytes())); }
  ~Memory() {
    HIP(hipDeviceSynchronize());
    HIP(hipFree(fresh));
  }
};

template <auto faulty, auto correct = faulty> void kernel() {
  Memory m;
  hipLaunchKernelGGL(fixed ? correct : faulty, groups, 256, 0, 0, m.data.get(), m.flags.get(), m.out.get(), m.fresh);
}

struct Streams {
  Stream first, second;
  Event event;
  Memory m;

  void produce(hipStream_t stream) { ::produce<<<groups, 256, 0, stream>>>(m.out, 0, 1, 7); }
  void consume(hipStream_t stream) { ::consume<<<groups, 256, 0, stream>>>(m.out, m.data); }
};

void missingStreamWait() {
  Streams s;
  s.produce(s.first);
  HIP(hipEventRecord(s.event, s.first));
  if (fixed) HIP(hipStreamWaitEvent(s.second, s.event, 0));
  s.consume(s.second);
}

// The work is long over, but the program has not asked.
void sleepInPlaceOfWait() {
  Streams s;
  s.produce(s.first);
  if (fixed) HIP(hipStreamSynchronize(s.first));
  usleep(200'000);
  s.consume(s.second);
}

void eventRecordedTooEarly() {
  Streams s;
  if (fixed) s.produce(s.first);
  HIP(hipEventRecord(s.event, s.first));
  if (!fixed) s.produce(s.first);
  HIP(hipStreamWaitEvent(s.second, s.event, 0));
  s.consume(s.second);
}

void syncOfWrongStream() {
  Streams s;
  s.produce(s.first);
  HIP(hipStreamSynchronize(fixed ? s.first.get() : s.second.get()));
  s.consume(s.second);
}

void overwrittenWhileRead() {
  Streams s;
  s.consume(s.second);
  if (fixed) HIP(hipDeviceSynchronize());
  HIP(hipMemsetAsync(s.m.out, 1, s.m.out.bytes(), s.first));
}

void upload() {
  PinnedArray<int> host(1 << 18);
  DeviceArray<int> device(host.size);
  Streams s;
  std::fill_n(host.get(), host.size, 3);
  HIP(hipMemcpyAsync(device, host, device.bytes(), hipMemcpyHostToDevice, s.first));
  consume<<<groups, 256, 0, fixed ? s.first.get() : s.second.get()>>>(device, s.m.data);
}

void download() {
  PinnedArray<int> host(2 * items);
  Streams s;
  s.produce(s.first);
  HIP(hipMemcpyAsync(host, s.m.out, s.m.out.bytes(), hipMemcpyDeviceToHost, fixed ? s.first.get() : s.second.get()));
}

// The null stream waits for a blocking stream only.
void nonBlockingStream() {
  Stream stream(fixed ? hipStreamDefault : hipStreamNonBlocking);
  Streams s;
  s.produce(stream);
  s.consume(0);
}

void shortUpload() {
  Memory m;
  std::vector<int> values(items - !fixed);
  HIP(hipMemcpy(m.fresh, values.data(), values.size() * sizeof(int), hipMemcpyHostToDevice));
  consume<<<groups, 256>>>(m.fresh, m.out);
}

// A warm-up run has left what the second one stores.
void afterWarmUp() {
  Streams s;
  s.produce(s.first);
  HIP(hipStreamSynchronize(s.first));
  s.produce(s.first);
  s.consume(fixed ? s.first.get() : s.second.get());
}

// The memory is zero already.
void clearedAgain() {
  Streams s;
  s.consume(s.second);
  HIP(hipMemsetAsync(s.m.out, 0, s.m.out.bytes(), fixed ? s.second.get() : s.first.get()));
}

// HIP 5 would copy so little on the CPU.
void smallUpload() {
  Streams s;
  s.consume(s.second);
  if (fixed) HIP(hipStreamSynchronize(s.second));
  int zero = 0;
  HIP(hipMemcpy(s.m.out, &zero, sizeof zero, hipMemcpyHostToDevice));
}

__global__ void addOne(const unsigned char *from, int *to) { to[globalIndex()] = from[globalIndex()] + 1; }

// Whatever the host writes and however it does, the memory is written. Storing back what is there changes nothing.
void hostWrites() {
  using Byte = unsigned char;
  constexpr size_t n = 256;
  void (*const routes[])(Byte *, Byte) = {
      [](Byte *to, Byte value) { HIP(hipMemcpy(to, std::vector<Byte>(n, value).data(), n, hipMemcpyHostToDevice)); },
      [](Byte *to, Byte value) { HIP(hipMemset(to, value, n)); },
      [](Byte *to, Byte value) { std::memset(to, value, n); },
      [](Byte *to, Byte) { for (volatile Byte *p = to; p < to + n; p++) *p = *p; },
  };
  DeviceArray<int> out(n);
  for (auto write : routes) {
    for (int value = 0; value < 256; value++) {
      Byte *bytes, host[n];
      HIP(hipMalloc(&bytes, n));
      write(bytes, value);
      addOne<<<1, n>>>(bytes, out);
      HIP(hipMemcpy(host, bytes, n, hipMemcpyDeviceToHost));
      CHECK(out.read()[n - 1] == host[n - 1] + 1);
      HIP(hipFree(bytes));
    }
  }
}

// The host's stores to one page do not vouch for the next, however large the buffer.
void shortStores() {
  Memory m;
  int *large;
  HIP(hipMalloc(&large, 80 << 20));
  std::fill_n(large, fixed ? items : items / 2, 0);
  consume<<<groups, 256>>>(large, m.out);
  HIP(hipDeviceSynchronize());
  HIP(hipFree(large));
}

// A kernel writes every other word, and only the host's zeros complete the pages.
void gapsLeftByKernel() {
  Memory m;
  produce<<<groups, 256>>>(m.fresh, 0, 2, 7);
  HIP(hipDeviceSynchronize());
  for (int i = 1; fixed && i < items; i += 2) m.fresh[i] = 0;
  consume<<<groups, 256>>>(m.fresh, m.out);
}

__global__ void readWhenTold(int *data, int *flags, int *out) {
  data[0] = 1;
  __atomic_store_n(&flags[0], 1, __ATOMIC_RELEASE);
  while (!__atomic_load_n(&flags[1], __ATOMIC_ACQUIRE)) __builtin_amdgcn_s_sleep(8);
  *out = data[1] + 1;
}

// The host writes a page that the kernel is already using.
void storeWhileRunning() {
  PinnedArray<int> flags(2);
  Memory m;
  readWhenTold<<<1, 1>>>(m.fresh, flags, m.out);
  while (!__atomic_load_n(&flags.get()[0], __ATOMIC_ACQUIRE)) usleep(1000);
  if (fixed) m.fresh[1] = 0;
  __atomic_store_n(&flags.get()[1], 1, __ATOMIC_RELEASE);
}

#define TWINS_CASE(name) Case{#name, kernel<name##Faulty, name##Fixed>}

void lookAlikes() {
  for (auto run : {kernel<waveSynchronous>, kernel<oneValue>, kernel<lookBack>, kernel<spinLock>, kernel<gridBarrier>,
                   kernel<flagInShared>, kernel<mixedAtomics>, kernel<copyPadding>})
    run();
}

int main(int argc, char **argv) {
  CHECK(argc == 3);
  fixed = std::strcmp(argv[2], "correct") == 0;
  return runCases(argc, argv,
                  {TWINS_CASE(reverse), TWINS_CASE(readHistogram), TWINS_CASE(lostUpdate), TWINS_CASE(handOver),
                   TWINS_CASE(lastGroupSums), TWINS_CASE(readFresh), TWINS_CASE(shortTile), CASE(lookAlikes),
                   CASE(missingStreamWait), CASE(sleepInPlaceOfWait), CASE(eventRecordedTooEarly),
                   CASE(syncOfWrongStream), CASE(overwrittenWhileRead), CASE(upload), CASE(download),
                   CASE(nonBlockingStream), CASE(shortUpload), CASE(afterWarmUp), CASE(clearedAgain), CASE(smallUpload),
                   CASE(hostWrites), CASE(shortStores), CASE(gapsLeftByKernel), CASE(storeWhileRunning)});
}

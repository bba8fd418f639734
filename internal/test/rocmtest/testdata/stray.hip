// Accesses outside a kernel's memory. A card survives the cases of the first kind, and faults on the rest.
#include "hip.h"

constexpr long MiB = 1 << 20;

// The values go to the host, so that what they read can be checked. Each lane loads 16 bytes.
__global__ void peekGlobal(uint4 *out, const char *base, long offset) {
  out[threadIdx.x] = reinterpret_cast<const uint4 *>(base + offset)[threadIdx.x];
}

__global__ void peekShared(unsigned *out, int shift) {
  extern __shared__ unsigned words[];
  words[threadIdx.x] = threadIdx.x + 1;
  __syncthreads();
  out[threadIdx.x] = words[int(threadIdx.x) + shift];
}

__global__ void peekScratch(unsigned *out, int index) {
  volatile unsigned words[8] = {1, 2, 3, 4, 5, 6, 7, 8};
  *out = words[index];
}

__global__ void pokeShared(unsigned *out, int index) {
  extern __shared__ unsigned words[];
  words[index] = 1;
  __syncthreads();
  *out = words[0];
}

__global__ void maskShared(unsigned *out, unsigned off) {
  extern __shared__ unsigned words[];
  words[threadIdx.x] = 1;
  words[threadIdx.x % 3 ? off : threadIdx.x] = 2;
  __syncthreads();
  out[threadIdx.x] = words[threadIdx.x] + words[off + threadIdx.x];
}

__global__ void pokeGlobal(unsigned *words, int index) { words[index] = 1; }

std::vector<unsigned> peek(const void *base, long offset, unsigned lanes = 1) {
  DeviceArray<unsigned> out(4 * lanes);
  peekGlobal<<<1, lanes>>>(reinterpret_cast<uint4 *>(out.get()), static_cast<const char *>(base), offset);
  return out.read();
}

using Words = std::vector<unsigned>;

// 3 loads: one lane's straddles the end.
void pastBuffer() {
  DeviceArray<unsigned> values(Words{1, 2, 3, 4, 5, 6});
  CHECK_EQUAL(peek(values, 0, 3), Words{1, 2, 3, 4, 5, 6, 0, 0, 0, 0, 0, 0});
  CHECK_EQUAL(peek(values, -16, 2), Words{0, 0, 0, 0, 1, 2, 3, 4});
}

// 32 loads, none of which may be taken for a use of the buffers that were freed.
void withinBlock() {
  DeviceArray<unsigned> values(1000), large(3 * MiB / 4);
  for (int i = 0; i < 40; i++) DeviceArray<unsigned> freed(1000);
  for (long offset = 68 << 10; offset < 2 * MiB; offset += 68 << 10) CHECK_EQUAL(peek(values, offset), Words(4));
  CHECK_EQUAL(peek(values, 2 * MiB - 16), Words(4));
  CHECK_EQUAL(peek(large, 4 * MiB - 16), Words(4));
}

// 1 load.
void withinPage() {
  PinnedArray<unsigned> values(100);
  CHECK_EQUAL(peek(values, 4080), Words(4));
}

// 66 loads.
void pastShared() {
  DeviceArray<unsigned> out(64);
  for (int shift : {1, -1, 100000}) {
    peekShared<<<1, 64, 256>>>(out, shift);
    CHECK_EQUAL(out.read(), tabulate<unsigned>(64, [&](int i) { return i + shift < 64 ? i + shift + 1 : 0; }));
  }
}

// 1 load.
void pastScratch() {
  DeviceArray<unsigned> out(Words{1});
  peekScratch<<<1, 1>>>(out, 1000);
  CHECK_EQUAL(out.read(), Words{0});
}

// No load is counted. Tensile's kernels turn accesses off with this address.
void maskedShared() {
  DeviceArray<unsigned> out(64);
  maskShared<<<1, 64, 256>>>(out, 0xf00000 / 4);
  CHECK_EQUAL(out.read(), tabulate<unsigned>(64, [](int i) { return i % 3 ? 1 : 2; }));
}

void pastBlock() { peek(DeviceArray<unsigned>(1000), 2 * MiB); }
void pastLargeBlock() { peek(DeviceArray<unsigned>(3 * MiB / 4), 4 * MiB); }
void pastPage() { peek(PinnedArray<unsigned>(100), 4096); }
void throughNull() { peek(nullptr, 64); }

void afterFree() {
  DeviceArray<unsigned> neighbour(1000);
  void *stale;
  peek(neighbour, 0);
  HIP(hipMalloc(&stale, 4000));
  HIP(hipFree(stale));
  peekGlobal<<<1, 1>>>(reinterpret_cast<uint4 *>(neighbour.get()), static_cast<char *>(stale), 0);
  HIP(hipDeviceSynchronize());
}

void farFromScratch() { peekScratch<<<1, 1>>>(DeviceArray<unsigned>(1), 1 << 24); }
void storePastShared() { pokeShared<<<1, 1, 256>>>(DeviceArray<unsigned>(1), 64); }
void storePastBuffer() { pokeGlobal<<<1, 1>>>(DeviceArray<unsigned>(10), 10); }

int main(int argc, char **argv) {
  return runCases(argc, argv,
                  {CASE(pastBuffer), CASE(withinBlock), CASE(withinPage), CASE(pastShared), CASE(pastScratch),
                   CASE(pastBlock), CASE(pastLargeBlock), CASE(pastPage), CASE(throughNull), CASE(afterFree),
                   CASE(farFromScratch), CASE(storePastShared), CASE(storePastBuffer), CASE(maskedShared)});
}

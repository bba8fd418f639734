// What HIP offers inside a kernel. WAVE_SIZE is defined when the build asks for other waves than the device's own.
#include "hip.h"

#include <hip/hip_fp16.h>
#include <unistd.h>

#include <algorithm>
#include <cassert>
#include <string>

__global__ void storeWaveSize(int *out) { *out = warpSize; }

unsigned waveSize() {
  int want;
#ifdef WAVE_SIZE
  want = WAVE_SIZE;
#else
  HIP(hipDeviceGetAttribute(&want, hipDeviceAttributeWarpSize, 0));
#endif
  DeviceArray<int> got(1);
  storeWaveSize<<<1, 1>>>(got.get());
  CHECK_EQUAL(got.read()[0], want);
  return want;
}

__global__ void storeCoordinates(unsigned *out) {
  unsigned x = globalIndex(), y = blockIdx.y * blockDim.y + threadIdx.y, z = blockIdx.z * blockDim.z + threadIdx.z;
  out[(z * gridDim.y * blockDim.y + y) * gridDim.x * blockDim.x + x] = z << 16 | y << 8 | x;
}

void grid3D() {
  DeviceArray<unsigned> out(21 * 10 * 12);
  storeCoordinates<<<dim3(3, 2, 4), dim3(7, 5, 3)>>>(out.get());
  CHECK_EQUAL(out.read(),
              tabulate<unsigned>(out.size, [](size_t i) { return i / 210 << 16 | i / 21 % 10 << 8 | i % 21; }));
}

__global__ void acrossLanes(const unsigned *in, int reach, unsigned *sums, unsigned *picks,
                            unsigned long long *ballots) {
  unsigned i = globalIndex(), sum = in[i];
  for (int distance = reach / 2; distance; distance /= 2) sum += __shfl_xor(sum, distance, reach);
  sums[i] = sum;
  picks[i] = __shfl(in[i], in[i] % reach, reach);
  if (i % 3) ballots[i] = __ballot(in[i] & 1);
}

void waveOperations() {
  const size_t n = 2 * blockSize, lanes = waveSize();
  int reach; // On gfx10 and later, a shuffle stays within 32 lanes, even in a wave of 64.
  HIP(hipDeviceGetAttribute(&reach, hipDeviceAttributeWarpSize, 0));
  auto input = randomIntegers<unsigned>(n);
  DeviceArray<unsigned> in(input), sums(n), picks(n);
  DeviceArray<unsigned long long> ballots(n);
  acrossLanes<<<2, blockSize>>>(in.get(), reach, sums.get(), picks.get(), ballots.get());
  auto near = [&](size_t i) { return &input[i - i % reach]; };
  CHECK_EQUAL(sums.read(), tabulate<unsigned>(n, [&](size_t i) { return std::reduce(near(i), near(i) + reach); }));
  CHECK_EQUAL(picks.read(), tabulate<unsigned>(n, [&](size_t i) { return near(i)[input[i] % reach]; }));
  CHECK_EQUAL(ballots.read(), tabulate<unsigned long long>(n, [&](size_t i) {
                unsigned long long bits = 0;
                for (size_t lane = 0, first = i - i % lanes; lane < lanes; lane++)
                  if ((first + lane) % 3) bits |= (input[first + lane] & 1ull) << lane;
                return i % 3 ? bits : 0;
              }));
}

__global__ void scanBlock(unsigned *values, int *odd) {
  extern __shared__ unsigned sums[];
  unsigned i = threadIdx.x;
  sums[i] = values[i];
  int count = __syncthreads_count(values[i] & 1);
  for (unsigned distance = 1; distance < blockDim.x; distance *= 2) {
    unsigned left = i >= distance ? sums[i - distance] : 0;
    __syncthreads();
    sums[i] += left;
    __syncthreads();
  }
  values[i] = sums[i];
  if (i == 0) *odd = count;
}

void sharedMemory() {
  for (size_t n : {100, 1024}) {
    auto want = randomIntegers<unsigned>(n);
    DeviceArray<unsigned> values(want);
    DeviceArray<int> odd(1);
    scanBlock<<<1, n, values.bytes()>>>(values.get(), odd.get());
    CHECK_EQUAL(odd.read()[0], std::count_if(want.begin(), want.end(), [](unsigned v) { return v & 1; }));
    std::partial_sum(want.begin(), want.end(), want.begin());
    CHECK_EQUAL(values.read(), want);
  }
}

struct Totals {
  unsigned histogram[16], largest, parity;
  unsigned long long sum;
  float floatSum;
  double doubleSum;
};

__global__ void tally(const unsigned *in, Totals *totals) {
  __shared__ unsigned histogram[16];
  unsigned value = in[globalIndex()];
  if (threadIdx.x < 16) histogram[threadIdx.x] = 0;
  __syncthreads();
  atomicAdd(&histogram[value % 16], 1);
  __syncthreads();
  if (threadIdx.x < 16) atomicAdd(&totals->histogram[threadIdx.x], histogram[threadIdx.x]);
  atomicMax(&totals->largest, value);
  atomicXor(&totals->parity, value);
  atomicAdd(&totals->sum, value);
  atomicAdd(&totals->floatSum, float(value % 16)); // Small integers add up exactly, in any order.
  atomicAdd(&totals->doubleSum, double(value));
}

void atomics() {
  auto input = randomIntegers<unsigned>(16 * blockSize);
  DeviceArray<unsigned> in(input);
  DeviceArray<Totals> totals(1);
  tally<<<16, blockSize>>>(in.get(), totals.get());
  Totals got = totals.read()[0], want{};
  for (unsigned value : input) {
    want.histogram[value % 16]++;
    want.largest = std::max(want.largest, value);
    want.parity ^= value;
    want.sum += value;
    want.floatSum += value % 16;
  }
  for (int i = 0; i < 16; i++) CHECK_EQUAL(got.histogram[i], want.histogram[i]);
  CHECK_EQUAL(got.largest, want.largest);
  CHECK_EQUAL(got.parity, want.parity);
  CHECK_EQUAL(got.sum, want.sum);
  CHECK_EQUAL(got.floatSum, want.floatSum);
  CHECK_EQUAL(got.doubleSum, double(want.sum));
}

template <class F> __global__ void transform(unsigned *values, F f) {
  values[globalIndex()] = f(values[globalIndex()]);
}

// Runs f on both processors, for the same inputs.
template <class F> void checkAgainstHost(F f) {
  auto input = randomIntegers<unsigned>(2 * blockSize);
  DeviceArray<unsigned> values(input);
  transform<<<2, blockSize>>>(values.get(), f);
  CHECK_EQUAL(values.read(), tabulate<unsigned>(input.size(), [&](size_t i) { return f(input[i]); }));
}

// An array that is indexed at run time, and too large for registers, lives in scratch memory.
void privateArrays() {
  checkAgainstHost([](unsigned x) {
    unsigned table[300];
    for (unsigned &entry : table) entry = x = x * 1664525 + 1013904223;
    for (unsigned rounds = x % 50; rounds; rounds--) x += table[x % 300]++;
    return x;
  });
}

struct Operation {
  __host__ __device__ virtual unsigned apply(unsigned x) const = 0;
};
struct Divide : Operation {
  __host__ __device__ unsigned apply(unsigned x) const override { return (1ull << 50) / (x | 1); }
};
struct Rotate : Operation {
  __host__ __device__ unsigned apply(unsigned x) const override { return x << 7 | x >> 25; }
};

// Lanes of one wave call different functions.
void virtualCalls() {
  checkAgainstHost([](unsigned x) {
    Divide divide;
    Rotate rotate;
    const Operation *volatile operations[] = {&divide, &rotate};
    return operations[x % 2]->apply(x);
  });
}

__global__ void halfPairs(unsigned *out) {
  float i = threadIdx.x;
  __half2 pair = __hfma2(__floats2half2_rn(i, -i), __floats2half2_rn(3, 0.5f), __floats2half2_rn(1, 200));
  out[threadIdx.x] = unsigned(__low2float(pair)) << 16 | unsigned(2 * __high2float(pair));
}

void halfPrecision() {
  DeviceArray<unsigned> out(blockSize);
  halfPairs<<<1, blockSize>>>(out.get());
  CHECK_EQUAL(out.read(), tabulate<unsigned>(blockSize, [](size_t i) { return (3 * i + 1) << 16 | (400 - i); }));
}

#define GREETING(i)                                                                                                    \
  "%5u %s %#x %lld %.3f %c %s\n", i, i % 2 ? "odd" : "even", i * 77, -(1ll << 40) * i, i / 8.0, 'a' + i % 26,         \
      "and a string that is longer than the payload of one message to the host"

__global__ void greet() {
  unsigned i = globalIndex();
  if (i % 5) printf(GREETING(i));
}

template <unsigned groups> void printFrom() {
  FILE *capture = std::tmpfile();
  CHECK(capture);
  int original = dup(STDOUT_FILENO);
  dup2(fileno(capture), STDOUT_FILENO);
  const unsigned threads = 100 * groups;
  greet<<<groups, 100>>>();
  HIP(hipDeviceSynchronize());
  std::fflush(stdout);
  dup2(original, STDOUT_FILENO);
  close(original);

  char line[200];
  std::vector<std::string> lines;
  for (std::rewind(capture); std::fgets(line, sizeof line, capture);) lines.push_back(line);
  std::fclose(capture);
  std::sort(lines.begin(), lines.end());
  CHECK_EQUAL(lines.size(), threads / 5 * 4);
  auto got = lines.begin();
  for (unsigned i = 0; i < threads; i++) {
    std::snprintf(line, sizeof line, GREETING(i));
    if (i % 5) CHECK_EQUAL(*got++, line);
  }
}

// The second has more waves than HIP has packets for hostcalls.
void devicePrintf() { printFrom<2>(), printFrom<200>(); }

__host__ __device__ unsigned blockLength(unsigned i) { return i == 0 ? 10'000 : 1 + i % 7 * 9; }

__global__ void allocateBlocks(unsigned **blocks) {
  unsigned i = globalIndex();
  blocks[i] = static_cast<unsigned *>(malloc(blockLength(i) * sizeof(unsigned)));
  assert(blocks[i]);
  for (unsigned j = 0; j < blockLength(i); j++) blocks[i][j] = i;
}

__global__ void sumAndFreeBlocks(unsigned **blocks, unsigned *sums) {
  unsigned i = globalIndex();
  for (unsigned j = 0; j < blockLength(i); j++) sums[i] += blocks[i][j] + 1;
  free(blocks[i]);
}

// Blocks do not overlap, and outlive the kernel that allocated them.
void deviceMalloc() {
  DeviceArray<unsigned *> blocks(128);
  DeviceArray<unsigned> sums(128);
  allocateBlocks<<<2, 64>>>(blocks.get());
  HIP(hipGetLastError());
  sumAndFreeBlocks<<<2, 64>>>(blocks.get(), sums.get());
  CHECK_EQUAL(sums.read(), tabulate<unsigned>(128, [](size_t i) { return (i + 1) * blockLength(i); }));
}

int main(int argc, char **argv) {
  return runCases(argc, argv,
                  {CASE(grid3D), CASE(waveOperations), CASE(sharedMemory), CASE(atomics), CASE(privateArrays),
                   CASE(virtualCalls), CASE(halfPrecision), CASE(devicePrintf), CASE(deviceMalloc)});
}

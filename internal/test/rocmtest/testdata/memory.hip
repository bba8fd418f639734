// Copies, fills, and each kind of memory.
#include "hip.h"

using Bytes = std::vector<unsigned char>;

// HIP picks a staging buffer, a locked range or one of several kernels by size and alignment.
void copies() {
  for (size_t size : {1, 3, 64, 4097, 100'000, 5'000'001})
    for (size_t offset : {0, 1, 4}) {
      Bytes source = randomIntegers<unsigned char>(size), want(size + 8), got(size + 8, 0xff);
      std::copy(source.begin(), source.end(), want.begin() + offset);
      DeviceArray<unsigned char> a(size + offset), b(size + 8);
      HIP(hipMemcpy(a + offset, source.data(), size, hipMemcpyHostToDevice));
      HIP(hipMemcpy(b + offset, a + offset, size, hipMemcpyDeviceToDevice));
      HIP(hipMemcpy(got.data(), b, got.size(), hipMemcpyDefault));
      CHECK_EQUAL(got, want);
    }
}

void asyncCopies() {
  constexpr size_t n = 300'000;
  auto input = randomIntegers<unsigned>(n);
  PinnedArray<unsigned> in(n), out(n);
  DeviceArray<unsigned> a(n), b(n);
  Stream stream;
  Gate gate(stream);
  HIP(hipMemcpyAsync(a, in, a.bytes(), hipMemcpyHostToDevice, stream));
  launchStep(stream, a, n, 1);
  HIP(hipMemcpyAsync(b, a, a.bytes(), hipMemcpyDeviceToDevice, stream));
  launchStep(stream, b, n, 2);
  HIP(hipMemcpyAsync(out, b, b.bytes(), hipMemcpyDeviceToHost, stream));
  std::copy(input.begin(), input.end(), in.get()); // A copy that jumped the gate has missed this.
  gate.open();
  HIP(hipStreamSynchronize(stream));
  CHECK_EQUAL(out.read(), afterSteps(input, {1, 2}));
}

// Rows make a round trip through two other pitches, from pageable and from pinned memory.
void copies2D() {
  constexpr size_t height = 19, hostPitch = 300, pitch = 512, packedPitch = 260, size = hostPitch * height;
  for (size_t width : {1, 37, 256})
    for (bool pin : {false, true}) {
      Bytes source = randomIntegers<unsigned char>(size), pageable(size);
      PinnedArray<unsigned char> pinned(size);
      unsigned char *host = pin ? pinned.get() : pageable.data();
      DeviceArray<unsigned char> pitched(pitch * height), packed(packedPitch * height);
      std::copy(source.begin(), source.end(), host);
      HIP(hipMemcpy2D(pitched, pitch, host, hostPitch, width, height, hipMemcpyHostToDevice));
      HIP(hipMemcpy2D(packed, packedPitch, pitched, pitch, width, height, hipMemcpyDeviceToDevice));
      std::fill_n(host, size, 0);
      HIP(hipMemcpy2D(host, hostPitch, packed, packedPitch, width, height, hipMemcpyDeviceToHost));
      CHECK_EQUAL(Bytes(host, host + size),
                  tabulate<unsigned char>(size, [&](size_t i) { return i % hostPitch < width ? source[i] : 0; }));
    }
}

// A box moves from the host to the device, within the device, and back to where it came from.
void copies3D() {
  constexpr size_t width = 40, height = 9, depth = 7, size = width * height * depth;
  const hipExtent box = make_hipExtent(21, 4, 3);
  const hipPos home = make_hipPos(5, 2, 1), first = make_hipPos(0, 3, 4), second = make_hipPos(16, 1, 0);
  auto copy = [&](void *to, hipPos toPos, void *from, hipPos fromPos, hipMemcpyKind kind) {
    hipMemcpy3DParms p{};
    p.dstPtr = make_hipPitchedPtr(to, width, width, height), p.dstPos = toPos;
    p.srcPtr = make_hipPitchedPtr(from, width, width, height), p.srcPos = fromPos;
    p.extent = box, p.kind = kind;
    HIP(hipMemcpy3D(&p));
  };
  Bytes source = randomIntegers<unsigned char>(size), got(size);
  DeviceArray<unsigned char> a(size), b(size);
  copy(a, first, source.data(), home, hipMemcpyHostToDevice);
  copy(b, second, a, first, hipMemcpyDeviceToDevice);
  copy(got.data(), home, b, second, hipMemcpyDeviceToHost);
  CHECK_EQUAL(got, tabulate<unsigned char>(size, [&](size_t i) {
                size_t x = i % width - home.x, y = i / width % height - home.y, z = i / width / height - home.z;
                return x < box.width && y < box.height && z < box.depth ? source[i] : 0;
              }));
}

// Fills all but the first and last elements. HIP 5.2 overruns a fill that ends before the first aligned word.
template <class T, class Fill> void checkFill(T value, Fill fill) {
  for (size_t n : {7, 8, 1024, 100'003}) {
    DeviceArray<T> values(n + 2);
    HIP(fill(values + 1, value, n));
    CHECK_EQUAL(values.read(), tabulate<T>(n + 2, [&](size_t i) { return i - 1 < n ? value : 0; }));
  }
}

void memsets() {
  checkFill<unsigned char>(0xa5, hipMemset);
  checkFill<unsigned short>(0xbeef, hipMemsetD16);
  checkFill<int>(0x12345678, hipMemsetD32);

  constexpr size_t pitch = 64, width = 37, height = 11;
  DeviceArray<unsigned char> rows(pitch * height);
  Stream stream;
  HIP(hipMemsetAsync(rows, 1, rows.bytes(), stream));
  HIP(hipMemset2DAsync(rows, pitch, 2, width, height, stream));
  HIP(hipStreamSynchronize(stream));
  CHECK_EQUAL(rows.read(), tabulate<unsigned char>(rows.size, [](size_t i) { return i % pitch < width ? 2 : 1; }));
}

// The host and a kernel use the same memory, with no copy.
void checkShared(unsigned *onHost, unsigned *onDevice, size_t n) {
  auto input = randomIntegers<unsigned>(n);
  std::copy(input.begin(), input.end(), onHost);
  launchStep(nullptr, onDevice, n, 5);
  HIP(hipDeviceSynchronize());
  CHECK_EQUAL(std::vector<unsigned>(onHost, onHost + n), afterSteps(input, {5}));
}

void checkMapped(unsigned *onHost, size_t n) {
  void *onDevice;
  HIP(hipHostGetDevicePointer(&onDevice, onHost, 0));
  checkShared(onHost, static_cast<unsigned *>(onDevice), n);
}

void pinnedMemory() {
  for (unsigned flags : std::vector<unsigned>{hipHostMallocDefault, hipHostMallocCoherent, hipHostMallocNonCoherent}) {
    unsigned *values;
    HIP(hipHostMalloc(&values, 5000 * sizeof *values, flags));
    checkMapped(values, 5000);
    HIP(hipHostFree(values));
  }
}

void registeredMemory() {
  static std::vector<unsigned> values(5000);
  HIP(hipHostRegister(values.data(), values.size() * sizeof values[0], hipHostRegisterMapped));
  checkMapped(values.data(), values.size());
  void *onDevice;
  HIP(hipHostGetDevicePointer(&onDevice, values.data(), 0));
  std::vector<unsigned> copy(values.size());
  HIP(hipMemcpy(copy.data(), onDevice, copy.size() * sizeof copy[0], hipMemcpyDefault));
  CHECK(copy == values);
  HIP(hipHostUnregister(values.data()));
}

void pitchedMemory() {
  void *rows;
  size_t pitch;
  HIP(hipMallocPitch(&rows, &pitch, 300, 10));
  CHECK(pitch >= 300);
  HIP(hipMemset2D(rows, pitch, 7, 300, 10));
  Bytes got(300 * 10);
  HIP(hipMemcpy2D(got.data(), 300, rows, pitch, 300, 10, hipMemcpyDeviceToHost));
  CHECK_EQUAL(got, Bytes(got.size(), 7));
  HIP(hipFree(rows));
}

__managed__ unsigned managedTable[100];

void managedMemory() {
  unsigned *values;
  HIP(hipMallocManaged(&values, 5000 * sizeof *values));
  checkShared(values, values, 5000);
  HIP(hipFree(values));
  checkShared(managedTable, managedTable, 100);
}

__constant__ unsigned weights[64];
__constant__ unsigned initialised[4] = {2, 3, 5, 7};
__device__ unsigned total = 1000;

__global__ void weigh() { atomicAdd(&total, weights[threadIdx.x] * initialised[blockIdx.x]); }

void symbols() {
  unsigned want = 1000, got;
  for (unsigned seed : {1, 2}) {
    auto values = randomIntegers<unsigned>(64, seed);
    HIP(hipMemcpyToSymbol(HIP_SYMBOL(weights), values.data(), sizeof weights));
    weigh<<<4, 64>>>();
    want += std::accumulate(values.begin(), values.end(), 0u) * (2 + 3 + 5 + 7);
    HIP(hipMemcpyFromSymbol(&got, HIP_SYMBOL(total), sizeof got));
    CHECK_EQUAL(got, want);
  }
}

void outOfMemory() {
  size_t available, capacity;
  HIP(hipMemGetInfo(&available, &capacity));
  CHECK(0 < available && available <= capacity);
  void *tooMuch;
  HIP_RETURNS(hipErrorOutOfMemory, hipMalloc(&tooMuch, 2 * capacity));
}

int main(int argc, char **argv) {
  return runCases(argc, argv,
                  {CASE(copies), CASE(asyncCopies), CASE(copies2D), CASE(copies3D), CASE(memsets), CASE(pinnedMemory),
                   CASE(registeredMemory), CASE(pitchedMemory), CASE(managedMemory), CASE(symbols), CASE(outOfMemory)});
}

// What the HIP programs share.
#pragma once

#include <hip/hip_runtime.h>

#include "check.h"

#define HIP_RETURNS(want, ...)                                                                                         \
  do {                                                                                                                 \
    hipError_t got_ = (__VA_ARGS__);                                                                                   \
    if (got_ != (want)) FAIL(#__VA_ARGS__ " returned ", hipGetErrorName(got_), ", want " #want);                       \
  } while (0)
#define HIP(...) HIP_RETURNS(hipSuccess, __VA_ARGS__)

constexpr unsigned blockSize = 256;

inline unsigned blocksFor(size_t n) { return (n + blockSize - 1) / blockSize; }

__device__ inline unsigned globalIndex() { return blockIdx.x * blockDim.x + threadIdx.x; }

// Owns a HIP handle or allocation, and stands in for it.
template <class Handle, auto release> class Owned {
public:
  Owned() = default;
  Owned(const Owned &) = delete;
  ~Owned() { HIP(release(handle)); }
  operator Handle() const { return handle; }
  Handle get() const { return handle; }

protected:
  Handle handle{};
};

struct Stream : Owned<hipStream_t, hipStreamDestroy> {
  explicit Stream(unsigned flags = hipStreamNonBlocking) { HIP(hipStreamCreateWithFlags(&handle, flags)); }
};

struct Event : Owned<hipEvent_t, hipEventDestroy> {
  explicit Event(unsigned flags = hipEventDefault) { HIP(hipEventCreateWithFlags(&handle, flags)); }
};

// Memory of the current device. It holds its first values, or zeros, by the time that the constructor returns.
template <class T> struct DeviceArray : Owned<T *, hipFree> {
  const size_t size;

  explicit DeviceArray(size_t n) : DeviceArray(std::vector<T>(n)) {}
  explicit DeviceArray(const std::vector<T> &values) : size(values.size()) {
    HIP(hipMalloc(&this->handle, bytes()));
    HIP(hipMemcpy(this->handle, values.data(), bytes(), hipMemcpyHostToDevice));
  }
  size_t bytes() const { return size * sizeof(T); }
  std::vector<T> read() const {
    std::vector<T> values(size);
    HIP(hipMemcpy(values.data(), this->handle, bytes(), hipMemcpyDeviceToHost));
    return values;
  }
};

// Zeroed host memory that running kernels see.
template <class T> struct PinnedArray : Owned<T *, hipHostFree> {
  const size_t size;

  explicit PinnedArray(size_t n) : size(n) {
    HIP(hipHostMalloc(&this->handle, n * sizeof(T), hipHostMallocCoherent | hipHostMallocPortable));
    std::fill_n(this->handle, n, T());
  }
  std::vector<T> read() const { return {this->handle, this->handle + size}; }
};

__global__ void step(unsigned *values, size_t n, unsigned addend) {
  if (unsigned i = globalIndex(); i < n) values[i] = values[i] * 3 + addend;
}

inline void launchStep(hipStream_t stream, unsigned *values, size_t n, unsigned addend) {
  step<<<blocksFor(n), blockSize, 0, stream>>>(values, n, addend);
  HIP(hipPeekAtLastError());
}

__global__ void awaitFlag(int *flag) {
  while (!__atomic_load_n(flag, __ATOMIC_ACQUIRE)) __builtin_amdgcn_s_sleep(8);
}

// Holds back a stream's later work until the host opens it.
class Gate {
public:
  explicit Gate(hipStream_t stream) { awaitFlag<<<1, 1, 0, stream>>>(flag.get()); }
  void open() { __atomic_store_n(flag.get(), 1, __ATOMIC_RELEASE); }

private:
  PinnedArray<int> flag{1};
};

// A query of unfinished work also sets the thread's last error, which launchStep would take for its own.
#define CHECK_NOT_READY(query)                                                                                         \
  do {                                                                                                                 \
    HIP_RETURNS(hipErrorNotReady, query);                                                                              \
    (void)hipGetLastError();                                                                                           \
  } while (0)

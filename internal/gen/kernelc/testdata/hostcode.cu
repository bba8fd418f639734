// Host code that needs libraries which gen does not have.
#include <chrono>
#include <complex>
#include <csignal>
#include <cuda_runtime.h>
#include <iostream>
#include <map>
#include <random>
#include <stack>
#include <vector>

#define CHECK(call)                                                                                                    \
  do {                                                                                                                 \
    cudaError_t status = (call);                                                                                       \
    if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorName(status));                                     \
  } while (0)

static std::mt19937 generator(42);
using Clock = std::chrono::steady_clock;

struct Timer {
  Clock::time_point start = Clock::now();
};

struct Params {
  float scale;
  void print() const { std::cout << std::setw(3) << scale; }
  __device__ float get() const { return scale; }
};

template <class T> class Pinned {
public:
  explicit Pinned(size_t n) { CHECK(cudaMallocHost(&p, n)); }
  ~Pinned() { cudaFreeHost(p); }
  T *get() { return p; }

private:
  T *p;
};

template <class T, int at> __global__ void first(T *p, Params params) { p[at] *= params.get(); }
template <class T> __global__ void deduced(T *p, int n) { *p = n; }
template <class T> __global__ void unused(T *) {}

template <class T> void run(const std::vector<T> &values) {
  Pinned<T> memory(values.size());
  Timer timer;
  first<T, 128><<<1, 128>>>(memory.get(), Params{2});
}

void unknown_signature(std::map<int, int> &, float *p) { first<float, 64><<<1, 64>>>(p, Params{}); }

void guarded() try { sleep(1); } catch (std::bad_alloc &) {}

int main(int argc, char **argv) {
  int n = argc > 1 ? std::stoi(argv[1]) : 1'000;
  const char *brackets = R"x(} " ;)x";
  std::vector<double> values(n);
  std::generate(values.begin(), values.end(), [&] { return generator(); });
  cudaDeviceProp card;
  CHECK(cudaGetDeviceProperties(&card, 0));
  short *p;
  cudaMalloc(&p, n);
  try {
    run(values);
  } catch (const std::exception &e) {
    return 1;
  }
  if (card.major > 6) deduced<<<card.multiProcessorCount, 256>>>(p, n);
  else puts(brackets);
  for (int i = 0; i < card.major; i++) {
    deduced<<<1, 256>>>((int *)p, n);
  }
  switch (card.minor) {
  case 1: usleep(1); break;
  default: first<int, 32><<<card.warpSize, 32>>>(nullptr, Params{});
  }
  do { sched_yield(); } while (cudaStreamQuery(0));
}

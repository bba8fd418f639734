// The CUDA C++ side of the benchmark, which main.go builds with nvcc. It reads requests "WORK COUNT", one to a line, and
// answers each with "NANOSECONDS SUM".

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "step.cu"

static void check(cudaError_t err) {
  if (err != cudaSuccess) {
    fprintf(stderr, "peer: %s\n", cudaGetErrorString(err));
    exit(1);
  }
}

int main() {
  cudaStream_t stream;
  unsigned long long *sum;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  check(cudaMalloc(&sum, sizeof *sum));

  char work[32];
  unsigned count;
  while (scanf("%31s %u", work, &count) == 2) {
    bool syncEach = strcmp(work, "round-trip") == 0;
    check(cudaMemsetAsync(sum, 0, sizeof *sum, stream));
    check(cudaStreamSynchronize(stream));

    auto start = std::chrono::steady_clock::now();
    for (unsigned i = 0; i < count; i++) {
      step<<<1, 1, 0, stream>>>(sum, i);
      if (syncEach)
        check(cudaStreamSynchronize(stream));
    }
    check(cudaStreamSynchronize(stream));
    std::chrono::nanoseconds took = std::chrono::steady_clock::now() - start;

    unsigned long long result;
    check(cudaGetLastError());
    check(cudaMemcpy(&result, sum, sizeof result, cudaMemcpyDeviceToHost));
    printf("%lld %llu\n", (long long)took.count(), result);
    fflush(stdout);
  }
}

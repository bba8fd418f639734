// The least that a HIP program can do: one allocation, one kernel and one copy.
#include <hip/hip_runtime.h>

#include <cstdio>

__global__ void answer(int *out) { *out = 42; }

int main() {
  int *out, got = 0;
  if (hipMalloc(&out, sizeof got) != hipSuccess) return 1;
  answer<<<1, 1>>>(out);
  if (hipMemcpy(&got, out, sizeof got, hipMemcpyDeviceToHost) != hipSuccess || got != 42) return 1;
  std::puts("PASS");
}

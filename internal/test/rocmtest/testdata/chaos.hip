// Streams with and without the wait that they need. Usage: chaos faulty|correct FIRST_ROUNDS SECOND_ROUNDS
#include "hip.h"

__global__ void increment(unsigned *to, const unsigned *from, int rounds) {
  unsigned value = *from;
  for (volatile int i = 0; i < rounds; i++) {
  }
  *to = value + 1;
}

int main(int argc, char **argv) {
  CHECK(argc == 4);
  Stream first, second;
  Event written;
  DeviceArray<unsigned> cells(4);
  for (hipStream_t stream : {first.get(), second.get()}) { // HIP makes a stream's queue when it is first used.
    increment<<<1, 1, 0, stream>>>(cells.get() + 3, cells.get(), 0);
    HIP(hipStreamSynchronize(stream));
  }
  increment<<<1, 1, 0, first>>>(cells.get() + 1, cells.get(), std::atoi(argv[2]));
  if (std::strcmp(argv[1], "correct") == 0) {
    HIP(hipEventRecord(written, first));
    HIP(hipStreamWaitEvent(second, written, 0));
  }
  increment<<<1, 1, 0, second>>>(cells.get() + 2, cells.get() + 1, std::atoi(argv[3]));
  HIP(hipDeviceSynchronize());
  CHECK_EQUAL(cells.read()[2], 2u);
  std::puts("PASS");
}

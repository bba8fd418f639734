constexpr int blockSize = 128; // samples in a block, and threads in the group
constexpr int window = 8;

// smooth stays on the device. Each time the host raises *submitted, it replaces the block of samples with their
// moving average and raises *completed to match. It ends when *submitted is negative.
__global__ void __launch_bounds__(blockSize) smooth(float *block, const long *submitted, long *completed) {
  // The last block and this one. Being resident, the kernel keeps its state in its fastest memory.
  __shared__ float samples[2 * blockSize];
  __shared__ long request;
  int i = threadIdx.x;
  samples[blockSize + i] = 0;

  for (long done = 0;; done++) {
    if (i == 0) {
      long latest;
      while ((latest = __atomic_load_n(submitted, __ATOMIC_ACQUIRE)) == done) __nanosleep(100);
      request = latest;
    }
    __syncthreads();
    if (request < 0) return;

    samples[i] = samples[blockSize + i];
    samples[blockSize + i] = block[i];
    __syncthreads();
    float sum = 0;
    for (int back = 0; back < window; back++) sum += samples[blockSize + i - back];
    block[i] = sum / window;

    __syncthreads();
    if (i == 0) __atomic_store_n(completed, done + 1, __ATOMIC_RELEASE);
  }
}

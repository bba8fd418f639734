// A mix of what ordinary kernels do, repeated ROUNDS times: for timing the interpreter and the compiler.

template <int round> __device__ static inline void mix(const unsigned *in, unsigned *tile, unsigned &h, float &x) {
  unsigned word = in[(threadIdx.x + round * 64) % 4096];
  tile[threadIdx.x] = word ^ h;
  __syncthreads();
  h = (h << 5 | h >> 27) * (2 * round + 0x9e3779b1u) + tile[(threadIdx.x + round) % 256];
  float y = float(word & 0xffff) * 0.25f;
  for (int k = 0; k < 3; k++) x = fmaf(x, 0.5f, y * float(k + round));
  if (h % 4 != round % 4) {
    x = fminf(x, y) + float(in[h % 4096]);
    h += x > 100 ? word >> 3 : word * 3;
  }
  __syncthreads();
}

template <int first, int count> __device__ static inline void rounds(const unsigned *in, unsigned *tile, unsigned &h, float &x) {
  if constexpr (count == 1) {
    mix<first>(in, tile, h, x);
  } else {
    rounds<first, count / 2>(in, tile, h, x);
    rounds<first + count / 2, count - count / 2>(in, tile, h, x);
  }
}

extern "C" __global__ __attribute__((flatten)) void mixed(unsigned *data) {
  __shared__ unsigned tile[256];
  unsigned h = threadIdx.x;
  float x = 0;
  rounds<0, ROUNDS>(data, tile, h, x);
  data[4096 + threadIdx.x] = h + unsigned(x);
}

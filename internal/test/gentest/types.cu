// A kernel for each way in which C++ and Go differ.
#include <algorithm>
#include <cooperative_groups.h>
#include <hip/hip_runtime.h>
#include <limits>

namespace cg = cooperative_groups;

enum class Mode : short { Negate = -1, Keep = 1 };

struct Base {
  char tag;
  double weight;
};

struct Particle : Base {
  bool alive;
  float4 position;
  short grid[2][3];
  Mode mode;
};

typedef struct {
  const float *data;
  size_t size;
} Span;

struct __attribute__((packed)) Packed {
  char first;
  int second;
  unsigned low : 3, high : 9;
  union {
    short half;
    char byte;
  };
};

__constant__ float weights[2][2];
namespace stats {
__device__ unsigned long long launches;
}

__global__ void copy_particle(Particle in, Particle *out) {
  out->tag = in.tag + 1;
  out->weight = in.weight * weights[1][0];
  out->alive = !in.alive;
  out->position = make_float4(10, 20, 30, 40) - in.position;
  out->position += 1 - -in.position * 2;
  out->grid[1][2] = in.grid[0][1];
  out->mode = in.mode;
  stats::launches++;
}

__global__ void unpack(Packed p, int *out) { out[0] = p.first, out[1] = p.second, out[2] = p.high, out[3] = p.half; }

__global__ void scalars(bool b, char c, Mode mode, unsigned short type, long func, double range, uint3 int32,
                        void *ctx) {
  *(double *)ctx = (b + c + type + func + range + int32.z) * (int)mode;
}

__global__ void gather(Span span, const float **table, float *out) { *out = span.data[span.size - 1] + *table[1]; }

extern "C" __global__ void close(long *signal) { __atomic_store_n(signal, 7, __ATOMIC_RELEASE); }

static __global__ void fill(int *p) { *p = std::numeric_limits<int>::min(); }
static __global__ void fill(float *p) { *p = std::max(std::numeric_limits<float>::lowest(), -2.5f); }

namespace tiles {
template <class T, int size> __global__ void sum(const T *in, T *out) {
  cg::thread_block block = cg::this_thread_block();
  auto tile = cg::tiled_partition<size>(block);
  T total = cg::reduce(tile, in[block.thread_rank()], cg::plus<T>());
  if (tile.thread_rank() == size - 1) out[tile.meta_group_rank()] = total;
}
} // namespace tiles
template __global__ void tiles::sum<int, 8>(const int *, int *);

__global__ void lanes(uint4 *out) {
  unsigned i = threadIdx.x;
  out[i] = {__match_any_sync(~0u, i % 3), __reduce_max_sync(~0u, i * 5 % 32), __shfl_xor(i, 1), 0};
  if (i % 4 == 1) out[i].w = cg::exclusive_scan(cg::coalesced_threads(), i);
}

int main() {
  cudaDeviceProp properties;
  cudaGetDeviceProperties(&properties, 0);
  float *p;
  cudaMalloc(&p, 256);
  tiles::sum<float, 32><<<properties.multiProcessorCount, 64>>>(p, p);
}

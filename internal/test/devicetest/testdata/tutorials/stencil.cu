#include <cassert>

constexpr int BLOCK_SIZE = 128;

template <typename T, int RADIUS>
__global__ void __launch_bounds__(BLOCK_SIZE) stencil1D(const T *in, T *out, int n)
{
    static_assert(RADIUS <= BLOCK_SIZE, "the halo must fit in a block");
    assert(blockDim.x == BLOCK_SIZE);

    __shared__ T tile[BLOCK_SIZE + 2 * RADIUS];
    const int g = blockIdx.x * blockDim.x + threadIdx.x;
    const int l = threadIdx.x + RADIUS;
    auto load = [&](int i) { return i >= 0 && i < n ? in[i] : T(0); };

    tile[l] = load(g);
    if (threadIdx.x < RADIUS) {
        tile[l - RADIUS] = load(g - RADIUS);
        tile[l + BLOCK_SIZE] = load(g + BLOCK_SIZE);
    }
    __syncthreads();

    T result{};
#pragma unroll
    for (int offset = -RADIUS; offset <= RADIUS; offset++)
        result += tile[l + offset];
    if (g < n) out[g] = result;
}

template __global__ void stencil1D<int, 3>(const int *, int *, int);
template __global__ void stencil1D<double, 7>(const double *, double *, int);

#include <cuda_runtime.h>

__device__ unsigned char toByte(float v) { return (unsigned char)__float2int_rn(__saturatef(v) * 255.0f); }

// Converts an RGBA image to grey in linear light.
__global__ void toGrey(const uchar4 *const rgba, unsigned char *const grey, int numRows, int numCols)
{
    const int2 p = make_int2(blockIdx.x * blockDim.x + threadIdx.x, blockIdx.y * blockDim.y + threadIdx.y);
    if (p.x >= numCols || p.y >= numRows) return;

    uchar4 c = rgba[p.y * numCols + p.x];
    float luminance = .2126f * powf(c.x / 255.f, 2.2f) + .7152f * powf(c.y / 255.f, 2.2f) +
                      .0722f * pow(c.z / 255., 2.2);
    grey[p.y * numCols + p.x] = toByte(pow(luminance, 1 / 2.2f));
}

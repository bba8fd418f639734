#include <cuda_runtime.h>
#include <device_launch_parameters.h>

#define SOFTENING 0.01f

inline __host__ __device__ float3 operator*(float3 a, float s) { return make_float3(a.x * s, a.y * s, a.z * s); }
inline __host__ __device__ void operator+=(float3 &a, float3 b) { a.x += b.x; a.y += b.y; a.z += b.z; }
inline __host__ __device__ float dot(float3 a, float3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }

__device__ float3 attraction(float4 self, float4 other)
{
    float3 r = {other.x - self.x, other.y - self.y, other.z - self.z};
    float invDist = rsqrt(dot(r, r) + SOFTENING);
    return r * (other.w * invDist * invDist * invDist);
}

// w is the mass. The number of bodies is a multiple of the block size.
__global__ void accelerations(const float4 *bodies, float3 *result)
{
    extern __shared__ float4 tile[];
    int id = blockIdx.x * blockDim.x + threadIdx.x;
    float4 self = bodies[id];
    float3 acc = {0.0f, 0.0f, 0.0f};

    for (int t = 0; t < gridDim.x; t++) {
        tile[threadIdx.x] = bodies[t * blockDim.x + threadIdx.x];
        __syncthreads();
#pragma unroll 8
        for (unsigned int j = 0; j < blockDim.x; j++)
            acc += attraction(self, tile[j]);
        __syncthreads();
    }
    result[id] = acc;
}

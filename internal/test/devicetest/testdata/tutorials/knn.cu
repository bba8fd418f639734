#include <float.h>

#define K 4

__device__ __noinline__ void insertSorted(float *dist, int *index, float d, int i)
{
    int slot = K;
    for (; slot > 0 && d < dist[slot - 1]; slot--) {
        if (slot < K) {
            dist[slot] = dist[slot - 1];
            index[slot] = index[slot - 1];
        }
    }
    if (slot < K) {
        dist[slot] = d;
        index[slot] = i;
    }
}

__global__ void nearestNeighbours(const float2 *points, int n, int *result)
{
    int q = blockIdx.x * blockDim.x + threadIdx.x;
    if (q >= n) return;

    float dist[K];
    int index[K] = {0};
    for (float &d : dist) d = FLT_MAX;
    for (int i = 0; i < n; i++)
        if (i != q) insertSorted(dist, index, hypotf(points[i].x - points[q].x, points[i].y - points[q].y), i);
    memcpy(&result[q * K], index, sizeof(index));
}

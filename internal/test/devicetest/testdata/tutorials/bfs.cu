#include <limits.h>

// Expands one frontier of a graph in CSR form.
__global__ void bfsStep(const int *rowPtr, const int *neighbors, int *level, const int *frontier, int frontierSize,
                        int *next, int *nextSize, int depth)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < frontierSize) {
        int v = frontier[i];
        for (int e = rowPtr[v]; e < rowPtr[v + 1]; ++e) {
            int w = neighbors[e];
            if (atomicCAS(&level[w], INT_MAX, depth) == INT_MAX)
                next[atomicAdd(nextSize, 1)] = w;
        }
    }
}

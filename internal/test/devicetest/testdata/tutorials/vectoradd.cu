#include <stdio.h>
#include <stdlib.h>
#include <math.h>
#include <cuda_runtime.h>

#define N 1000

__global__ void vectorAdd(const float *a, const float *b, float *c)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < N) c[i] = a[i] + b[i];
}

int main(void)
{
    size_t size = N * sizeof(float);
    float *h = (float *)malloc(size), *d_a, *d_c;
    for (int i = 0; i < N; i++) h[i] = sin(i) * sin(i);

    cudaMalloc((void **)&d_a, size);
    cudaMalloc(&d_c, size);
    cudaMemcpy(d_a, h, size, cudaMemcpyHostToDevice);
    vectorAdd<<<(N + 255) / 256, 256>>>(d_a, d_a, d_c);
    cudaError_t err = cudaGetLastError();
    if (err != cudaSuccess) {
        fprintf(stderr, "launch failed: %s\n", cudaGetErrorString(err));
        exit(EXIT_FAILURE);
    }
    cudaMemcpy(h, d_c, size, cudaMemcpyDeviceToHost);
    printf("error: %f\n", fabs(h[1] - 2 * pow(sin(1), 2)));

    cudaFree(d_a);
    cudaFree(d_c);
    free(h);
    return 0;
}

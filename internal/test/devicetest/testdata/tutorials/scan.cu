#define LOG_NUM_BANKS 5
#define PAD(i) ((i) + ((i) >> LOG_NUM_BANKS))

// Work-efficient exclusive scan of 2 * blockDim.x elements.
__global__ void exclusiveScan(int *out, const int *in, int n)
{
    extern __shared__ int temp[];
    int tid = threadIdx.x;
    int offset = 1;

    temp[PAD(tid)] = in[tid];
    temp[PAD(tid + n / 2)] = in[tid + n / 2];

    for (int d = n >> 1; d > 0; d >>= 1, offset <<= 1) {  // up-sweep
        __syncthreads();
        if (tid < d)
            temp[PAD(offset * (2 * tid + 2) - 1)] += temp[PAD(offset * (2 * tid + 1) - 1)];
    }
    if (tid == 0) temp[PAD(n - 1)] = 0;

    for (int d = 1; d < n; d *= 2) {  // down-sweep
        offset >>= 1;
        __syncthreads();
        if (tid < d) {
            int left = PAD(offset * (2 * tid + 1) - 1), right = PAD(offset * (2 * tid + 2) - 1);
            int t = temp[left];
            temp[left] = temp[right];
            temp[right] += t;
        }
    }
    __syncthreads();

    out[tid] = temp[PAD(tid)];
    out[tid + n / 2] = temp[PAD(tid + n / 2)];
}

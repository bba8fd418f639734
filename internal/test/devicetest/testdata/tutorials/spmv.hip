#include <hip/hip_runtime.h>

// One wavefront a row of a CSR matrix.
__global__ void spmv_csr(int rows, const int* row_ptr, const int* col_ind, const double* val, const double* x,
                         double* y)
{
    const int id   = hipBlockIdx_x * hipBlockDim_x + hipThreadIdx_x;
    const int row  = id / warpSize;
    const int lane = id % warpSize;
    if(row >= rows)
        return;

    double sum = 0.0;
    for(int j = row_ptr[row] + lane; j < row_ptr[row + 1]; j += warpSize)
        sum = fma(val[j], x[col_ind[j]], sum);

    for(int delta = warpSize / 2; delta > 0; delta /= 2)
        sum += __shfl_down(sum, delta);

    if(lane == 0)
        y[row] = sum;
}

#define FILTER_RADIUS 2
#define FILTER_WIDTH (2 * FILTER_RADIUS + 1)

__constant__ float c_filter[FILTER_WIDTH][FILTER_WIDTH];

__global__ void convolve2D(const float *in, float *out, int width, int height)
{
    int col = blockIdx.x * blockDim.x + threadIdx.x;
    int row = blockIdx.y * blockDim.y + threadIdx.y;
    if (col >= width || row >= height) return;

    float value = 0.0f;
    for (int i = 0; i < FILTER_WIDTH; i++) {
        for (int j = 0; j < FILTER_WIDTH; j++) {
            int r = min(max(row + i - FILTER_RADIUS, 0), height - 1);
            int c = min(max(col + j - FILTER_RADIUS, 0), width - 1);
            value += c_filter[i][j] * in[r * width + c];
        }
    }
    out[row * width + col] = value;
}

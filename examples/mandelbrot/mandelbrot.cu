// Only the fmaf calls below fuse a multiply and an add, so that every device counts the same iterations.
#pragma clang fp contract(off)

struct View {
  float left, top, step; // the first sample, and the distance between samples
  int width, limit;      // in pixels, and in iterations a sample
};

constexpr int samples = 2; // along each side of a pixel
constexpr int colours = 1024;

__constant__ uchar4 palette[colours];

// sample returns the colour of one point, and counts its iterations.
__device__ static uchar4 sample(float cr, float ci, int limit, unsigned &iterations) {
  float zr = 0, zi = 0, norm = 0;
  int i = 0;
  for (; i < limit && norm <= 256; i++) {
    float next = fmaf(zr, zr, fmaf(-zi, zi, cr));
    zi = fmaf(2 * zr, zi, ci);
    zr = next;
    norm = fmaf(zr, zr, zi * zi);
  }
  iterations += i;
  if (norm <= 256) return {0, 0, 0, 255};
  // How far the point overshot the radius gives a fraction of an iteration, which hides the bands.
  float smooth = i + 4 - __log2f(__log2f(norm));
  return palette[int(__log2f(smooth) * (colours * 0.5f)) % colours];
}

// render draws some rows of the picture, from firstRow on, and adds the iterations that they took to total.
extern "C" __global__ void render(View view, int firstRow, int rows, uchar4 *pixels, unsigned long long *total) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  unsigned iterations = 0;
  if (x < view.width && y < rows) {
    constexpr int n = samples * samples;
    uint3 sum = {};
    for (int s = 0; s < n; s++) {
      float cr = fmaf(x * samples + s % samples, view.step, view.left);
      float ci = fmaf((firstRow + y) * samples + s / samples, -view.step, view.top);
      uchar4 colour = sample(cr, ci, view.limit, iterations);
      sum = {sum.x + colour.x, sum.y + colour.y, sum.z + colour.z};
    }
    pixels[y * view.width + x] = make_uchar4(sum.x / n, sum.y / n, sum.z / n, 255);
  }
  for (int half = warpSize / 2; half > 0; half /= 2) iterations += __shfl_down_sync(~0u, iterations, half);
  if (__lane_id() == 0) atomicAdd(total, iterations);
}

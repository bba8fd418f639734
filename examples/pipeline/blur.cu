// blur sets each byte of an RGBA picture to the mean of its channel over a square. The picture's edges are repeated.
__global__ void blur(const unsigned char *in, unsigned char *out, int width, int height, int radius) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  int area = (2 * radius + 1) * (2 * radius + 1);
  int4 sum = make_int4(area / 2, area / 2, area / 2, area / 2); // so that the division rounds
  for (int row = y - radius; row <= y + radius; row++) {
    const uchar4 *line = (const uchar4 *)in + (long)min(max(row, 0), height - 1) * width;
    for (int column = x - radius; column <= x + radius; column++) {
      uchar4 p = line[min(max(column, 0), width - 1)];
      sum = make_int4(sum.x + p.x, sum.y + p.y, sum.z + p.z, sum.w + p.w);
    }
  }
  ((uchar4 *)out)[(long)y * width + x] = make_uchar4(sum.x / area, sum.y / area, sum.z / area, sum.w / area);
}

// nearest lowers *best to the key of the point that is closest to the query. A key has the squared distance in its
// upper half and the index in its lower, and floats that are not negative sort as their bits do.
//
// The points are stored one coordinate after another, so that neighbouring threads read neighbouring floats.
__global__ void nearest(const float *points, unsigned count, const float *query, int dimensions,
                        unsigned long long *best) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned long long key = ~0ull;
  if (i < count) {
    float squared = 0;
    for (int d = 0; d < dimensions; d++) {
      float difference = points[(size_t)d * count + i] - query[d];
      squared += difference * difference;
    }
    key = (unsigned long long)__float_as_uint(squared) << 32 | i;
  }
  for (int step = warpSize / 2; step > 0; step /= 2) key = min(key, __shfl_down_sync(~0u, key, step));
  if (threadIdx.x % warpSize == 0) atomicMin(best, key);
}

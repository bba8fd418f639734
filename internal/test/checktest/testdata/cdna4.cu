// For gfx950, in one group of two waves.

#define LDS __attribute__((address_space(3)))
#define GLOBAL __attribute__((address_space(1)))

// Each wave loads 16 bytes a lane straight to the end of 160 KiB, and reads what the other loaded.
extern "C" __global__ void loadDirectly(int *data, int *out, int faulty) {
  constexpr int words = 40 << 10, start = words - 4 * 128;
  __shared__ int shared[words];
  unsigned item = threadIdx.x;
  int *part = shared + start + item / 64 * 256;
  __builtin_amdgcn_global_load_lds((GLOBAL int *)(data + 4 * item), (LDS int *)part, 16, 0, 0);
  __builtin_amdgcn_s_waitcnt(0);
  if (!faulty) __syncthreads();
  out[item] = shared[start + 4 * (item ^ 64) + 3];
}

// The second wave fills 10 of the 16 columns of a tile, and the first sums each. No lane of a transposing load may be
// inactive, so some load the padding.
extern "C" __global__ void transposeTile(int *data, int *out, int faulty) {
  using Column = short __attribute__((ext_vector_type(4)));
  __shared__ Column tile[64];
  unsigned lane = threadIdx.x % 64;
  if (threadIdx.x >= 64 && lane % 16 < 10) ((short *)tile)[lane] = data[lane];
  if (!faulty) __syncthreads();
  if (threadIdx.x < 64) {
    Column column = __builtin_amdgcn_ds_read_tr16_b64_v4i16((LDS Column *)(tile + lane));
    if (lane < 10) out[lane] = __builtin_reduce_add(column);
  }
}

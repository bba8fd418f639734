// Kernels for what the driver cannot do in stream order. builtin.go has the Go side of their arguments.

typedef unsigned long long u64;

// Work-items move words if everything is aligned for that, and bytes if not.
template <typename Unit> static __device__ void copy_units(void *dst, const void *src, u64 size) {
  u64 stride = (u64)gridDim.x * blockDim.x;
  for (u64 i = (u64)blockIdx.x * blockDim.x + threadIdx.x; i < size / sizeof(Unit); i += stride)
    ((Unit *)dst)[i] = ((const Unit *)src)[i];
}

extern "C" __global__ void copy(void *dst, u64 size, u64 unit, const void *src) {
  if (unit == sizeof(unsigned))
    copy_units<unsigned>(dst, src, size);
  else
    copy_units<unsigned char>(dst, src, size);
}

struct Pattern {
  unsigned words[64];
};

// The group size is a multiple of the pattern's length in units, so each work-item always stores the same value.
template <typename Unit> static __device__ void fill_units(void *dst, u64 size, Unit value) {
  u64 stride = (u64)gridDim.x * blockDim.x;
  for (u64 i = (u64)blockIdx.x * blockDim.x + threadIdx.x; i < size / sizeof(Unit); i += stride)
    ((Unit *)dst)[i] = value;
}

extern "C" __global__ void fill(void *dst, u64 size, u64 unit, u64 length, Pattern pattern) {
  unsigned offset = threadIdx.x * (unsigned)unit % (unsigned)length;
  unsigned word = pattern.words[offset / 4];
  if (unit == sizeof(unsigned))
    fill_units<unsigned>(dst, size, word);
  else
    fill_units<unsigned char>(dst, size, word >> offset % 4 * 8);
}

// What the nodes of a chain hold until they are first rewritten. It is never launched.
struct Room {
  u64 words[64];
};

extern "C" __global__ void blank(Room) {}

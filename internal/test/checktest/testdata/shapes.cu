// Group 0 makes an access of some shape, and group 1 stores one byte.

template <int count> using Words = unsigned __attribute__((ext_vector_type(count), aligned(4)));

template <typename T> static __device__ inline void touch(char *base, unsigned index, bool stores) {
  constexpr int size = __is_same(T, Words<3>) ? 12 : sizeof(T);
  T *at = (T *)(base + (unsigned long)index * size);
  if (stores) {
    *at = (T)0x01010101;
  } else if constexpr (size <= 4) {
    if (*at == 99) __builtin_trap();
  } else if (__builtin_reduce_add(*at) == 99) {
    __builtin_trap();
  }
}

// The work-items from first up to last touch size bytes each, stride elements apart.
extern "C" __global__ void shape(char *base, int size, unsigned stride, unsigned first, unsigned last, int stores,
                                 char *byte) {
  unsigned item = threadIdx.x, index = item * stride;
  if (blockIdx.x == 1) {
    if (item == 0) *byte = 2;
  } else if (item >= first && item <= last) {
    if (size == 1) touch<unsigned char>(base, index, stores);
    if (size == 2) touch<unsigned short>(base, index, stores);
    if (size == 4) touch<unsigned>(base, index, stores);
    if (size == 8) touch<Words<2>>(base, index, stores);
    if (size == 12) touch<Words<3>>(base, index, stores);
    if (size == 16) touch<Words<4>>(base, index, stores);
  }
}

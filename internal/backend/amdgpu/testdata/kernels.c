// Kernels for the tests of the AMD back end, built with and without the hidden arguments of code object v5.
#include <gpuintrin.h>

long state;
long *farewell;

__attribute__((constructor)) static void construct(void) { state = 11; }
__attribute__((destructor)) static void destruct(void) { *farewell = state; }

__gpu_kernel void empty(void) {}

// The result of a chain of these depends on every argument and on their order.
__gpu_kernel void fold(unsigned long *sum, unsigned long term) { *sum = *sum * 31 + term; }

__gpu_kernel void spin(long *gate) {
  while (__atomic_load_n(gate, __ATOMIC_ACQUIRE)) {
  }
}

__gpu_kernel void geometry(unsigned *out) {
  out[0] = __builtin_amdgcn_workgroup_size_x();
  out[1] = __builtin_amdgcn_workgroup_size_y();
  out[2] = __builtin_amdgcn_workgroup_size_z();
#if HIDDEN_SIZES
  __attribute__((address_space(4))) const unsigned *hidden = __builtin_amdgcn_implicitarg_ptr();
  out[3] = hidden[0];
  out[4] = hidden[1];
  out[5] = hidden[2];
  out[6] = hidden[16] & 0xffff; // dimensions
  out[7] = hidden[10];          // global offset
#endif
}

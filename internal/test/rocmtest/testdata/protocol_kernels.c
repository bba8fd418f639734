// The kernels of protocol.c.
#define KERNEL __attribute__((amdgpu_kernel)) void

// Copies a number and adds one, after as many rounds of idling as it is told.
KERNEL increment(long *to, long *from, long rounds) {
  long value = *from;
  for (volatile long i = 0; i < rounds; i++) {
  }
  *to = value + 1;
}

KERNEL spin(long *started, long *gate) {
  __atomic_store_n(started, 1, __ATOMIC_RELEASE);
  while (__atomic_load_n(gate, __ATOMIC_ACQUIRE) != 0) __builtin_amdgcn_s_sleep(1);
}

static volatile __attribute__((address_space(3), loader_uninitialized)) long tile[64];

__attribute__((amdgpu_flat_work_group_size(1, 64))) KERNEL tiled(long *to) {
  if (to) *to = tile[0] = 1;
}

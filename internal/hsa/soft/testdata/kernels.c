// Kernels for the tests of the packet processor. Each runs on one work-item.
#define KERNEL __attribute__((amdgpu_kernel)) void
#define LOAD(p) __atomic_load_n(p, __ATOMIC_ACQUIRE)
#define STORE(p, v) __atomic_store_n(p, v, __ATOMIC_RELEASE)

long counter = 40;
long *pointer = &counter; // needs a relocation
const long constant = 7;

KERNEL empty(void) {}

KERNEL store(long *to, long value) { STORE(to, value); }

KERNEL bump(void) { *pointer += 2; }

// Clears started, then runs until gate is zero.
KERNEL spin(long *started, long *gate) {
  STORE(started, 0);
  while (LOAD(gate)) {
  }
}

// Once gate is zero, reports what the packet processor told it.
KERNEL identify(long *gate, long *out) {
  while (LOAD(gate)) {
  }
  out[0] = ((volatile __attribute__((address_space(4))) long *)__builtin_amdgcn_dispatch_ptr())[4]; // kernel_object
  out[1] = (long)__builtin_amdgcn_queue_ptr();
}

// Kernels for the tests of chaos and of long waits.

// Copies a number and adds one, after as many rounds of idling as it is told.
__global__ void increment(int *to, const int *from, int rounds) {
  int value = *from;
  for (volatile int i = 0; i < rounds; i = i + 1) {
  }
  *to = value + 1;
}

__global__ void spin(long *gate) {
  while (__atomic_load_n(gate, __ATOMIC_ACQUIRE) != 0) {
  }
}

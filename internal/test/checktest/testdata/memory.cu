// Kernels for the tests of stale and stray pointers.

struct Target {
  int *words;
};

__global__ void poke(Target target, int index) { target.words[index] = 1; }

__global__ void insist(int value) {
  if (value != 0) __builtin_trap();
}

// Every group stores a value of its own to one word.
__global__ void contend(int *word) { *word = blockIdx.x; }

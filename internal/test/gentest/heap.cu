// Kernels that use the heap, which is compiled to have 1 MiB.

__device__ int thread() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void take(size_t size, size_t *blocks) { blocks[thread()] = (size_t)malloc(size); }
__global__ void give(size_t *blocks) { free((void *)blocks[thread()]); }

// Each thread keeps a few blocks of random sizes, marks every granule, and finds its marks again before it frees one.
__global__ void churn(int rounds, unsigned largest, int *wrong) {
  struct { volatile unsigned *words; unsigned granules; } kept[2] = {};
  unsigned random = thread() * 2654435761u + 1;
  for (int round = 0; round < rounds + 2; round++) {
    auto &block = kept[round % 2];
    unsigned mark = thread() * 2 + round % 2;
    for (unsigned i = 0; i < block.granules; i++) {
      if (block.words[4 * i] != mark) atomicAdd(wrong, 1);
    }
    free((void *)block.words);
    if (round >= rounds) continue;
    random = random * 1664525 + 1013904223;
    block.granules = (random >> 8) % largest / 16 + 1;
    if (!(block.words = (unsigned *)malloc(16 * block.granules))) __trap();
    for (unsigned i = 0; i < block.granules; i++) block.words[4 * i] = mark;
  }
}

struct Shape {
  __device__ virtual ~Shape() {}
  __device__ virtual int sides() const = 0;
};

struct alignas(128) Square : Shape {
  int *alive;
  __device__ Square(int *alive) : alive(alive) { ++*alive; }
  __device__ ~Square() { --*alive; }
  __device__ int sides() const override { return 4; }
};

struct Vast {
  char bytes[2 << 20];
  __device__ Vast(int *alive) { ++*alive; }
};

__global__ void objects(int *out) {
  int *used = new int[5]{1, 2, 3, 4, 5};
  Shape *volatile shape = new Square(&out[0]);
  out[1] = shape->sides() + used[4], out[2] = out[0], out[3] = (size_t)shape % 128;
  delete shape;
  delete[] used;
  int *zeros = (int *)calloc(5, sizeof(int));
  out[4] = zeros == used ? zeros[0] | zeros[4] : -1;
  free(zeros);
  out[5] = !new Vast(&out[0]) + !new (std::nothrow) char[2 << 20] + !calloc(1ul << 32, 1ul << 32) + !malloc(-1);
}

// Global constructors and destructors that note, digit by digit, the order in which they ran.

extern "C" {
__device__ volatile unsigned constructed;
__device__ unsigned *destructed; // set by the host
}

static __device__ void note(volatile unsigned *digits, unsigned digit) {
  if (digits)
    *digits = *digits * 10 + digit;
}

__attribute__((constructor(200))) __device__ void construct_second() { note(&constructed, 2); }
__attribute__((constructor(101))) __device__ void construct_first() { note(&constructed, 1); }
__attribute__((constructor)) __device__ void construct_last() { note(&constructed, 3); }

__attribute__((destructor(101))) __device__ void destruct_last() { note(destructed, 6); }
__attribute__((destructor)) __device__ void destruct_first() { note(destructed, 4); }
__attribute__((destructor(200))) __device__ void destruct_second() { note(destructed, 5); }

extern "C" __global__ void work() { note(destructed, 9); }

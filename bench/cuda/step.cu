// The smallest kernel whose result depends on every launch and on their order.
extern "C" __global__ void step(unsigned long long *sum, unsigned x) { *sum = *sum * 31 + x; }

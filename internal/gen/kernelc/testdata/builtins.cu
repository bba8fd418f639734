// Uses everything in the headers. builtins_test.go finds each EVAL by its text, and knows what it must give.

struct Input {
  unsigned long long a, b;
  double d, e;
  float x, y;
};

__device__ static unsigned long long bits(float x) { return __double_as_longlong(x); }
__device__ static unsigned long long bits(double x) { return __double_as_longlong(x); }
template <class T> __device__ static unsigned long long bits(T x) { return x; }

__device__ static unsigned flatten(uint3 index, dim3 size) { return (index.z * size.y + index.y) * size.x + index.x; }

#define EVAL(...) *out = bits(__VA_ARGS__), out += threads

extern "C" __global__ void __launch_bounds__(64, 1) evaluate(const Input *inputs, unsigned long long *out) {
  unsigned local = flatten(threadIdx, blockDim), size = blockDim.x * blockDim.y * blockDim.z;
  unsigned self = flatten(blockIdx, gridDim) * size + local, threads = gridDim.x * gridDim.y * gridDim.z * size;
  auto [a, b, d, e, x, y] = inputs[self];
  unsigned u = __ldg(&inputs[self].a), v = b;
  int i = u, j = v;
  out += self;

  EVAL(threadIdx.x + 10 * threadIdx.y + 100 * threadIdx.z);
  EVAL(blockIdx.x + 10 * blockIdx.y + 100 * blockIdx.z);
  EVAL(blockDim.x + 10 * blockDim.y + 100 * blockDim.z);
  EVAL(gridDim.x + 10 * gridDim.y + 100 * gridDim.z);

  __shared__ unsigned fixed[64];
  extern __shared__ unsigned dynamic[];
  fixed[local] = u;
  dynamic[local] = v;
  __threadfence_block(), __threadfence(), __threadfence_system(), __nanosleep(1);
  __syncthreads();
  EVAL(fixed[63 - local] ^ dynamic[local ^ 32]);
  EVAL(__syncthreads_count(u & 1));
  EVAL(__syncthreads_and(self != 70));
  EVAL(__syncthreads_or(self == 70));

  __syncwarp();
  EVAL(__lane_id());
  EVAL(__activemask());
  EVAL(__ballot_sync(~0u, u & 1));
  EVAL(__all_sync(~0u, self != 70));
  EVAL(__any_sync(~0u, self == 70));
  EVAL(__shfl_sync(~0u, d, j));
  EVAL(__shfl_sync(~0u, u, 11, 8));
  EVAL(__shfl_up_sync(~0u, a, 3, 16));
  EVAL(__shfl_down_sync(~0u, x, 3, 16));
  EVAL(__shfl_xor_sync(~0u, (unsigned char)u, 9, 8));

  EVAL(__popc(u) + 100 * __popcll(a));
  EVAL(__clz(i) + 100 * __clzll(a));
  EVAL(__ffs(i) + 100 * __ffsll(a));
  EVAL(__brev(u) ^ __brevll(b));
  EVAL(__mulhi(i, j));
  EVAL(__umulhi(u, v));
  EVAL(__mul64hi(a, b));
  EVAL(__umul64hi(a, b));
  EVAL(__mul24(i, j));
  EVAL(__umul24(u, v));
  EVAL(__sad(i, j, 5));
  EVAL(__usad(u, v, 5));
  EVAL(__funnelshift_l(u, v, self));
  EVAL(__funnelshift_r(u, v, self));
  EVAL(__byte_perm(u, v, 0x70c3));
  EVAL(abs(i));
  EVAL(min(i, j));
  EVAL(max(i, v));

  EVAL(floorf(x));
  EVAL(ceil(x));
  EVAL(trunc(d));
  EVAL(rintf(x));
  EVAL(nearbyint(d));
  EVAL(roundf(x));
  EVAL(round(d));
  EVAL(abs(x));
  EVAL(copysign(d, e));
  EVAL(min(x, y));
  EVAL(fmax(d, x));
  EVAL(fma(d, e, d));
  EVAL(fmaf(x, y, x));
  EVAL(x / y);
  EVAL(sqrtf(x));
  EVAL(sqrt(d));
  EVAL(sqrt(u));
  EVAL(rsqrt(d));
  EVAL(__saturatef(x));
  EVAL(isnan(x) + 2 * isinf(x) + 4 * isfinite(d) + 8 * signbit(d));
  EVAL(__int_as_float(__float_as_uint(x) ^ 0x80000000));
  EVAL(rsqrtf(x));
  EVAL(__log2f(x));
  EVAL(__logf(x));
  EVAL(__expf(x / 8));
}

struct Counters {
  long long min;
  unsigned long long max;
  double sum;
  float floatSum, exchanged;
  int add, sub;
  unsigned all, any, odd, inc, dec, cas;
};

#define UPDATE(scope, c)                                                                                               \
  atomicMin##scope(&c.min, -self), atomicMax##scope(&c.max, -(unsigned long long)self);                                \
  atomicAdd##scope(&c.sum, 0.5), atomicAdd##scope(&c.floatSum, 2), atomicExch##scope(&c.exchanged, 1.5f);              \
  atomicAdd##scope(&c.add, self), atomicSub##scope(&c.sub, 3);                                                         \
  atomicAnd##scope(&c.all, ~(1u << self % 8)), atomicOr##scope(&c.any, 1u << self % 8);                                \
  atomicXor##scope(&c.odd, self + 1), atomicInc##scope(&c.inc, 9), atomicDec##scope(&c.dec, 9);                        \
  for (unsigned old = 0, seen; (seen = atomicCAS##scope(&c.cas, old, old + 2)) != old;) old = seen;

// count updates one set of counters in each scope, from one block.
extern "C" __global__ void count(Counters *counters) {
  int self = threadIdx.x;
  __shared__ Counters shared;
  if (self == 0) shared = counters[0];
  __syncthreads();
  UPDATE(_block, shared)
  UPDATE(, counters[1])
  UPDATE(_system, counters[2])
  __syncthreads();
  if (self == 0) counters[0] = shared;
}

// pause waits for some nanoseconds, and stores the shader clock's ticks in that time.
extern "C" __global__ void pause(unsigned long long ns, long long *ticks) {
  long long start = clock64();
  for (auto end = wall_clock_ns() + ns; wall_clock_ns() < end;) __nanosleep(100);
  *ticks = clock() - start;
}

static_assert(sizeof(float3) == 12 && alignof(float3) == 4 && alignof(float4) == 16 && alignof(double4) == 16);
static_assert(alignof(uchar4) == 4 && alignof(short4) == 8 && alignof(int2) == 8 && sizeof(long1) == 8);
static_assert(make_int3(1, 2, 3).z == 3 && dim3(7).y == 1 && warpSize == 32);

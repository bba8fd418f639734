// The kernels of the conformance suite.

typedef unsigned u32;
typedef unsigned long long u64;
typedef long long i64;

#define KERNEL extern "C" __global__ void

template <typename T> static __device__ T observe(const T *p) { return __atomic_load_n(p, __ATOMIC_ACQUIRE); }
template <typename T> static __device__ void publish(T *p, T value) { __atomic_store_n(p, value, __ATOMIC_RELEASE); }

static __device__ u32 item() { return blockIdx.x * blockDim.x + threadIdx.x; }

// Order

// The result depends on every step and on their order.
KERNEL step(u64 *sum, u32 x) { *sum = *sum * 31 + x; }

KERNEL store(u32 *p, u32 value) { *p = value; }

KERNEL saxpy(float *y, const float *x, float a, u32 n) {
  if (item() < n)
    y[item()] += a * x[item()];
}

// The host and the clock

KERNEL gate(const i64 *signal) {
  while (observe(signal) == 0)
    __nanosleep(100);
}

KERNEL set_signal(i64 *signal, i64 value) { publish(signal, value); }

// Answers each of the host's odd numbers with the next even one.
KERNEL ping_pong(i64 *signal, i64 rounds) {
  for (i64 ping = 1; ping < 2 * rounds; ping += 2) {
    while (observe(signal) != ping) {
    }
    publish(signal, ping + 1);
  }
}

KERNEL add_to_signal(i64 *signal, u32 times) {
  for (u32 i = 0; i < times; i++)
    atomicAdd_system((u64 *)signal, 1);
}

KERNEL clear_words(u32 *words, const i64 *hold) {
  publish(&words[item()], 0u);
  __syncthreads();
  while (observe(hold) == 0) {
  }
}

KERNEL await_words(const u32 *words, i64 *started) {
  if (item() == 0)
    publish(started, 1ll);
  while (observe(&words[item()]) != 0) {
  }
}

KERNEL delay(u64 nanoseconds) {
  for (u64 start = wall_clock_ns(); wall_clock_ns() - start < nanoseconds;)
    __nanosleep(100);
}

// Arguments

struct Mixed {
  signed char tag;
  double weight;
  short parts[3];
  float scale;
};

KERNEL echo(double *out, bool flag, signed char i8, unsigned short u16, int i32, i64 wide, float f32, double f64,
            Mixed mixed, const void *pointer) {
  double values[] = {(double)flag, (double)i8,        (double)u16,  (double)i32,            (double)wide, f32,
                     f64,          (double)mixed.tag, mixed.weight, (double)mixed.parts[2], mixed.scale,  (double)!pointer};
  for (u32 i = 0; i < sizeof(values) / sizeof(values[0]); i++)
    out[i] = values[i];
}

struct Span {
  const u32 *data;
  u32 length;
};

KERNEL sum_spans(u32 *out, const Span *spans, u32 count) {
  u32 sum = 0;
  for (u32 s = 0; s < count; s++)
    for (u32 i = 0; i < spans[s].length; i++)
      sum += spans[s].data[i];
  *out = sum;
}

// Grids and shared memory

KERNEL coordinates(u32 *out) {
  u32 x = item(), y = blockIdx.y * blockDim.y + threadIdx.y, z = blockIdx.z * blockDim.z + threadIdx.z;
  out[(z * gridDim.y * blockDim.y + y) * gridDim.x * blockDim.x + x] = x | y << 10 | z << 20;
}

KERNEL __launch_bounds__(64) reverse_static(u32 *data) {
  __shared__ u32 tile[64];
  tile[threadIdx.x] = data[item()];
  __syncthreads();
  data[item()] = tile[63 - threadIdx.x];
}

// Reverses n words through dynamic shared memory, and adds a number that waits in static shared memory meanwhile.
KERNEL reverse_dynamic(u32 *data, u32 n, u32 bias) {
  __shared__ volatile u32 kept[16];
  extern __shared__ u32 words[];
  if (threadIdx.x < 16)
    kept[threadIdx.x] = bias;
  for (u32 i = threadIdx.x; i < n; i += blockDim.x)
    words[i] = data[i];
  __syncthreads();
  for (u32 i = threadIdx.x; i < n; i += blockDim.x)
    data[i] = words[n - 1 - i] + kept[i % 16];
}

// Needs more private memory than a device sets aside unasked.
KERNEL big_frame(u32 *out, u32 index) {
  volatile u32 squares[512];
  for (u32 i = 0; i < 512; i++)
    squares[i] = i * i;
  *out = squares[index];
}

// Globals

extern "C" {
__device__ u32 counter = 7;
__device__ u32 table[8];
__constant__ u32 factors[8] = {1, 2, 3, 4, 5, 6, 7, 8};
}

KERNEL bump() { counter++; }

KERNEL scale_table() { table[threadIdx.x] *= factors[threadIdx.x]; }

// Faults

KERNEL store_at(u32 *p, u64 index) { p[index] = 1; }

KERNEL trap() { __trap(); }

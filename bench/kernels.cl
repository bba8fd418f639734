// The benchmark workloads, in OpenCL C 1.2, written as one writes for a GPU.

__kernel void empty(void) {}

__kernel void saxpy(float a, __global const float *x, __global float *y) {
  size_t i = get_global_id(0);
  y[i] = fma(a, x[i], y[i]);
}

__kernel void sgemm(int n, __global const float *A, __global const float *B, __global float *C) {
  __local float a[16][16], b[16][16];
  int lx = get_local_id(0), ly = get_local_id(1), x = get_global_id(0), y = get_global_id(1);
  float s = 0;
  for (int t = 0; t < n; t += 16) {
    a[ly][lx] = A[y * n + t + lx];
    b[ly][lx] = B[(t + ly) * n + x];
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
    for (int k = 0; k < 16; k++) s += a[ly][k] * b[k][lx];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  C[y * n + x] = s;
}

__kernel void nbody(int n, __global const float4 *p, __global float4 *acc) {
  int i = get_global_id(0);
  float px = p[i].x, py = p[i].y, pz = p[i].z, ax = 0, ay = 0, az = 0;
  for (int j = 0; j < n; j++) {
    float4 q = p[j];
    float dx = q.x - px, dy = q.y - py, dz = q.z - pz;
    float r = rsqrt(dx * dx + dy * dy + dz * dz + 0.01f), s = q.w * r * r * r;
    ax += dx * s; ay += dy * s; az += dz * s;
  }
  acc[i] = (float4)(ax, ay, az, 0);
}

__kernel void reduce(__global const uint *in, __global uint *out) {
  __local uint t[256];
  int l = get_local_id(0);
  t[l] = in[get_global_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int s = 128; s > 0; s >>= 1) {
    if (l < s) t[l] += t[l + s];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (l == 0) out[get_group_id(0)] = t[0];
}

__kernel void mandel(__global uint *out) {
  int x = get_global_id(0), y = get_global_id(1), i = 0;
  float cr = x * (3.0f / 1024) - 2.0f, ci = y * (3.0f / 1024) - 1.5f, zr = 0, zi = 0;
  for (; i < 256 && zr * zr + zi * zi <= 4.0f; i++) {
    float t = zr * zr - zi * zi + cr;
    zi = 2 * zr * zi + ci; zr = t;
  }
  out[y * 1024 + x] = i;
}

// 256 work-items a group, 64 elements a work-item.
__kernel void hist_lds(__global const uint *in, __global uint *h) {
  __local uint t[256];
  int l = get_local_id(0);
  size_t base = get_group_id(0) * 256 * 64 + l;
  t[l] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int k = 0; k < 64; k++) atomic_inc(&t[in[base + k * 256] & 255]);
  barrier(CLK_LOCAL_MEM_FENCE);
  atomic_add(&h[l], t[l]);
}

// One Jacobi step of the heat equation; the border is copied.
__kernel void stencil(int n, __global const float *in, __global float *out) {
  int x = get_global_id(0), y = get_global_id(1), i = y * n + x;
  float value = in[i];
  if (x > 0 && y > 0 && x < n - 1 && y < n - 1)
    value += 0.125f * (in[i - 1] + in[i + 1] + in[i - n] + in[i + n] - 4 * value);
  out[i] = value;
}

// A 7x7 convolution that repeats the edge pixels.
__kernel void convolve(int n, __global const float *weights, __global const float *in, __global float *out) {
  int x = get_global_id(0), y = get_global_id(1);
  float sum = 0;
  for (int dy = -3; dy <= 3; dy++)
    for (int dx = -3; dx <= 3; dx++)
      sum += weights[(dy + 3) * 7 + dx + 3] * in[clamp(y + dy, 0, n - 1) * n + clamp(x + dx, 0, n - 1)];
  out[y * n + x] = sum;
}

// An inclusive prefix sum within each group of 256.
__kernel void scan(__global const uint *in, __global uint *out) {
  __local uint t[256];
  int l = get_local_id(0);
  t[l] = in[get_global_id(0)];
  for (int step = 1; step < 256; step *= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    uint before = l >= step ? t[l - step] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    t[l] += before;
  }
  out[get_global_id(0)] = t[l];
}

// Rounds of multiplying and rotating, in 32 bits and then in 64.
__kernel void hash(__global const uint *in, __global uint *out) {
  uint key = in[get_global_id(0)], h = 0;
  for (uint round = 0; round < 32; round++) {
    uint k = (key + round) * 0xcc9e2d51u;
    h ^= (k << 15 | k >> 17) * 0x1b873593u;
    h = (h << 13 | h >> 19) * 5 + 0xe6546b64u;
  }
  ulong wide = (ulong)key << 32 | h;
  for (int round = 0; round < 4; round++) wide = (wide ^ wide >> 33) * 0xff51afd7ed558ccdul;
  out[get_global_id(0)] = wide >> 32;
}

// A sparse matrix in compressed rows, times a vector.
__kernel void spmv(__global const uint *starts, __global const uint *columns, __global const float *values,
                   __global const float *x, __global float *y) {
  size_t row = get_global_id(0);
  float sum = 0;
  for (uint i = starts[row]; i < starts[row + 1]; i++) sum += values[i] * x[columns[i]];
  y[row] = sum;
}

// Each work-item follows a chain of random links.
__kernel void gather(__global const uint *links, __global uint *out) {
  uint at = get_global_id(0);
  for (int hop = 0; hop < 8; hop++) at = links[at];
  out[get_global_id(0)] = at;
}

// Steps of an orbit in double precision.
__kernel void orbit(__global const float *start, __global float *out) {
  double x = 1 + start[get_global_id(0)], y = 0, vx = 0, vy = 0.8;
  for (int step = 0; step < 64; step++) {
    double squared = x * x + y * y, pull = 0.01 / (squared * squared);
    vx -= pull * x, vy -= pull * y;
    x += 0.01 * vx, y += 0.01 * vy;
  }
  out[get_global_id(0)] = x + y;
}

// A sum of damped waves.
__kernel void waves(__global const float *in, __global float *out) {
  float t = in[get_global_id(0)], sum = 0;
  for (int k = 1; k <= 8; k++)
    sum += native_exp(-t * k) * native_sin(t * k) + native_cos(t + k) * native_log(t + k);
  out[get_global_id(0)] = sum;
}

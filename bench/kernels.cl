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

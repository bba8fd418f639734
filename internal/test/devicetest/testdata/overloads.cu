// Calls that must compile, with the types that they must have.

// The 16-bit headers may come after a program's macros.
#define N 1024
#define T int
#include <cmath>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <hip/hip_bf16.h>
#include <hip/hip_fp16.h>
#include <math_constants.h>

#define IS(type, ...) static_assert(__is_same(decltype(__VA_ARGS__), type))

// A program may use the library's names for its own types, and the names of the library's inner parts for anything.
__device__ float3 fabs(float3 v) { return {fabs(v.x), fabs(v.y), fabs(v.z)}; }
__host__ __device__ float2 max(float2 a, float2 b) { return {max(a.x, b.x), max(a.y, b.y)}; }
__device__ float clamp(float x, float limit) { return fminf(x, limit); }
__device__ float length(float2 v) { return hypotf(v.x, v.y); }
template <class U> struct complex { U re, im; };
template <class U> __device__ complex<U> exp(complex<U> z) { return {exp(z.re) * cos(z.im), exp(z.re) * sin(z.im)}; }
constexpr float pi = CUDART_PI_F;
enum { tile = 16 };

__constant__ half table[2] = {0.5f, 3};

double on_the_host(double x) { return std::sqrt(fabs(x)) + __half2float(__float2half(x)); }

__global__ void calls(float f, double d, int i, unsigned u, long l, half h, float *out) {
  IS(float, exp(f)); IS(double, exp(d)); IS(double, sqrt(i)); IS(float, expf(d)); IS(float, std::sin(f));
  IS(float, pow(f, i)); IS(float, pow(f, f)); IS(double, pow(f, d)); IS(double, pow(i, i)); IS(double, pow(d, i));
  IS(double, pow(i, f)); IS(float, powf(i, d)); IS(double, atan2(i, f)); IS(double, fma(f, d, i));
  IS(unsigned, min(i, u)); IS(long, max(l, i)); IS(double, min(f, d)); IS(float, max(f, 0)); IS(int, min(i, tile));
  IS(int, abs(i)); IS(float, abs(f)); IS(double, std::abs(d)); IS(long, std::abs(l));
  IS(float, ldexp(f, i)); IS(double, ldexp(i, i)); IS(long, lround(f)); IS(bool, std::isnan(i));
  IS(half, __ldg(table)); IS(half, h * h); IS(float, expf(h)); IS(float, (float)h * f); IS(float, fmaxf(h, f));
  IS(double, nan("")); IS(float, scalbln(f, l)); IS(bool, isnormal(f)); IS(float, __frsqrt_rn(f));
  using namespace std;
  float (*chosen)(float) = i ? sinf : cosf;
  *out = chosen(pi) + exp(complex<float>{f, f}).re + pow(f, i) + (int)table[u] + max(float2{f, f}, float2{}).x;
}

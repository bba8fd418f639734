// Times one matrix product in rocBLAS and in OpenBLAS, which take turns, and compares their results.
//
//     gemm f32|f64|f16 SIZE RUNS
//
// It prints the seconds that each took, a line for each run. OpenBLAS takes halves as singles.
#define __HIP_PLATFORM_AMD__
#include <cblas.h>
#include <hip/hip_runtime_api.h>
#include <math.h>
#include <rocblas/rocblas.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define CHECK(call) \
  if ((call) != 0) fprintf(stderr, "%s failed\n", #call), exit(1)

static double now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec + t.tv_nsec * 1e-9;
}

static void put(void *matrix, size_t size, size_t i, double x) {
  if (size == 2) ((_Float16 *)matrix)[i] = x;
  if (size == 4) ((float *)matrix)[i] = x;
  if (size == 8) ((double *)matrix)[i] = x;
}

static double get(const void *matrix, size_t size, size_t i) {
  return size == 4 ? ((const float *)matrix)[i] : ((const double *)matrix)[i];
}

int main(int argc, char **argv) {
  CHECK(argc - 4);
  const size_t in = atoi(argv[1] + 1) / 8, out = in == 8 ? 8 : 4, n = atoi(argv[2]), count = n * n;
  const rocblas_datatype sum = in == 8 ? rocblas_datatype_f64_r : rocblas_datatype_f32_r;
  const rocblas_datatype factor = in == 2 ? rocblas_datatype_f16_r : sum;

  void *host[3], *device[3], *staged = malloc(count * out);
  for (int m = 0; m < 3; m++) {
    host[m] = malloc(count * out);
    for (size_t i = 0; i < count; i++) {
      const _Float16 x = 2 * drand48() - 1;
      put(host[m], out, i, x), put(staged, in, i, x);
    }
    CHECK(hipMalloc(&device[m], count * out));
    CHECK(hipMemcpy(device[m], staged, count * in, hipMemcpyHostToDevice));
  }
  rocblas_handle handle;
  CHECK(rocblas_create_handle(&handle));
  double alpha, beta;
  put(&alpha, out, 0, 1), put(&beta, out, 0, 0);

  for (int run = -1; run < atoi(argv[3]); run++) {  // The first compiles the kernels.
    double start = now();
    CHECK(rocblas_gemm_ex(handle, rocblas_operation_transpose, rocblas_operation_none, n, n, n, &alpha, device[0], factor,
                          n, device[1], factor, n, &beta, device[2], sum, n, device[2], sum, n, sum,
                          rocblas_gemm_algo_standard, 0, 0));
    CHECK(hipDeviceSynchronize());
    const double ours = now() - start;
    for (int warm = 0; warm < 2; warm++) {
      start = now();
      if (in == 8) {
        cblas_dgemm(CblasColMajor, CblasTrans, CblasNoTrans, n, n, n, 1, host[0], n, host[1], n, 0, host[2], n);
      } else {
        cblas_sgemm(CblasColMajor, CblasTrans, CblasNoTrans, n, n, n, 1, host[0], n, host[1], n, 0, host[2], n);
      }
    }
    if (run >= 0) printf("%g %g\n", ours, now() - start);
    usleep(300000);  // OpenBLAS's threads spin for 2^28 cycles, and would take our cores.
  }

  CHECK(hipMemcpy(staged, device[2], count * out, hipMemcpyDeviceToHost));
  for (size_t i = 0; i < count; i++) {
    const double got = get(staged, out, i), want = get(host[2], out, i);
    if (!(fabs(got - want) <= n * (in == 8 ? 1e-15 : 1e-6))) {
      fprintf(stderr, "wrong result at element %zu: %g, want %g\n", i, got, want);
      return 1;
    }
  }
}

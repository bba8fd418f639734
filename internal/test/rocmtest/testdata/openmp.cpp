// OpenMP target regions.
#include <omp.h>

#include <algorithm>

#include "check.h"

constexpr size_t n = 100'000;
const auto input = randomIntegers<unsigned>(n);

void runsOnTheGPU() {
  CHECK_EQUAL(omp_get_num_devices(), 1);
  bool onHost = true;
#pragma omp target map(from : onHost)
  onHost = omp_is_initial_device();
  CHECK(!onHost);
}

void reduction() {
  const unsigned *values = input.data();
  unsigned long sum = 0;
  double realSum = 0; // Exact in any order.
  unsigned largest = 0;
#pragma omp target teams distribute parallel for map(to : values[ : n]) reduction(+ : sum, realSum)                    \
    reduction(max : largest)
  for (size_t i = 0; i < n; i++) {
    sum += values[i];
    realSum += values[i];
    largest = values[i] > largest ? values[i] : largest;
  }
  CHECK_EQUAL(sum, std::accumulate(input.begin(), input.end(), 0ul));
  CHECK_EQUAL(realSum, double(sum));
  CHECK_EQUAL(largest, *std::max_element(input.begin(), input.end()));
}

// Each team's main thread works alone, and wakes the others for the inner loop.
void nestedParallelism() {
  constexpr size_t rows = 20, length = n / rows;
  std::vector<unsigned> got(rows);
  const unsigned *values = input.data();
  unsigned *sums = got.data();
#pragma omp target teams distribute map(to : values[ : n]) map(from : sums[ : rows])
  for (size_t row = 0; row < rows; row++) {
    unsigned sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (size_t i = 0; i < length; i++) sum += values[row * length + i];
    sums[row] = sum;
  }
  CHECK_EQUAL(got, tabulate<unsigned>(rows, [&](size_t row) {
                return std::accumulate(values + row * length, values + (row + 1) * length, 0u);
              }));
}

unsigned factor;
#pragma omp declare target(factor)

void dataStaysOnTheDevice() {
  auto got = input;
  unsigned *values = got.data();
  factor = 3;
#pragma omp target update to(factor)
#pragma omp target data map(tofrom : values[ : n])
  {
    for (unsigned addend : {1, 2}) {
#pragma omp target teams distribute parallel for
      for (size_t i = 0; i < n; i++) values[i] = values[i] * factor + addend;
    }
    CHECK_EQUAL(got, input);
  }
  CHECK_EQUAL(got, afterSteps(input, {1, 2}));
}

int main(int argc, char **argv) {
  return runCases(argc, argv,
                  {CASE(runsOnTheGPU), CASE(reduction), CASE(nestedParallelism), CASE(dataStaysOnTheDevice)});
}

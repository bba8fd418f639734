// rocPRIM's device-wide algorithms, against the standard library's.
#include "hip.h"

#include <rocprim/device/device_merge_sort.hpp>
#include <rocprim/device/device_radix_sort.hpp>
#include <rocprim/device/device_reduce.hpp>
#include <rocprim/device/device_scan.hpp>

#include <algorithm>

// rocPRIM changes its algorithm with the size: one block, a merge of blocks, or several passes.
constexpr size_t sizes[] = {1, 1000, 70'001, 1'100'000};

// An algorithm is called once to ask for temporary storage, and once to work.
template <class Algorithm> void run(Algorithm algorithm) {
  size_t bytes;
  HIP(algorithm(nullptr, bytes));
  DeviceArray<char> storage(bytes);
  HIP(algorithm(storage.get(), bytes));
  HIP(hipDeviceSynchronize());
}

#define RUN(algorithm, ...) run([&](void *storage, size_t &bytes) { return algorithm(storage, bytes, __VA_ARGS__); })

// Keys repeat, so the values show whether the sort is stable.
void radixSort() {
  for (size_t n : sizes) {
    auto bits = randomIntegers<short>(n);
    auto keys = tabulate<float>(n, [&](size_t i) { return bits[i] / 7.f; });
    auto order = tabulate<unsigned>(n, [](size_t i) { return i; });
    DeviceArray<float> keysIn(keys), keysOut(n);
    DeviceArray<unsigned> valuesIn(order), valuesOut(n);
    RUN(rocprim::radix_sort_pairs, keysIn.get(), keysOut.get(), valuesIn.get(), valuesOut.get(), n);
    std::stable_sort(order.begin(), order.end(), [&](unsigned a, unsigned b) { return keys[a] < keys[b]; });
    CHECK_EQUAL(valuesOut.read(), order);
    CHECK_EQUAL(keysOut.read(), tabulate<float>(n, [&](size_t i) { return keys[order[i]]; }));
  }
}

void mergeSort() {
  for (size_t n : {1, 1000, 70'001}) {
    auto keys = randomIntegers<long>(n);
    DeviceArray<long> in(keys), out(n);
    RUN(rocprim::merge_sort, in.get(), out.get(), n, rocprim::greater<long>());
    std::sort(keys.rbegin(), keys.rend());
    CHECK_EQUAL(out.read(), keys);
  }
}

// Blocks spin on their predecessors' sums.
void scan() {
  for (size_t n : sizes) {
    auto values = randomIntegers<unsigned>(n), want = values;
    DeviceArray<unsigned> in(values), out(n);
    RUN(rocprim::inclusive_scan, in.get(), out.get(), n, rocprim::plus<unsigned>());
    std::inclusive_scan(values.begin(), values.end(), want.begin());
    CHECK_EQUAL(out.read(), want);

    // Sums of these integers are exact in double precision, in any order.
    std::vector<double> reals(values.begin(), values.end());
    DeviceArray<double> realsIn(reals), realsOut(n);
    RUN(rocprim::exclusive_scan, realsIn.get(), realsOut.get(), 0.5, n, rocprim::plus<double>());
    std::exclusive_scan(values.begin(), values.end(), reals.begin(), 0.5, std::plus<double>());
    CHECK_EQUAL(realsOut.read(), reals);
  }
}

void reduce() {
  for (size_t n : sizes) {
    auto values = randomIntegers<unsigned long>(n);
    DeviceArray<unsigned long> in(values), sum(1);
    RUN(rocprim::reduce, in.get(), sum.get(), 7ul, n, rocprim::plus<unsigned long>());
    CHECK_EQUAL(sum.read()[0], std::accumulate(values.begin(), values.end(), 7ul));

    std::vector<float> reals(values.begin(), values.end());
    DeviceArray<float> realsIn(reals), least(1);
    RUN(rocprim::reduce, realsIn.get(), least.get(), n, rocprim::minimum<float>());
    CHECK_EQUAL(least.read()[0], *std::min_element(reals.begin(), reals.end()));
  }
}

int main(int argc, char **argv) {
  return runCases(argc, argv, {CASE(radixSort), CASE(mergeSort), CASE(scan), CASE(reduce)});
}

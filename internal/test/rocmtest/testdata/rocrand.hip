// rocRAND's generators, against the engines in its headers compiled for the host.
#define FQUALIFIERS inline __host__ __device__

#include "hip.h"

#include <rocrand/rocrand.h>
#include <rocrand/rocrand_kernel.h>
#include <rocrand/rocrand_mtgp32_11213.h>
#include <rocrand/rocrand_sobol32_precomputed.h>
#include <rocrand/rocrand_sobol64_precomputed.h>

#define ROCRAND(call) CHECK_EQUAL(call, ROCRAND_STATUS_SUCCESS)

constexpr unsigned long long seed = 2024;

// The library deals its output out to this many threads in turn, each with an engine or a part in one.
constexpr size_t threads = 512 * 256, n = 2 * threads + 1000;

template <class T, class Generate, class... Parameters>
std::vector<T> generate(rocrand_rng_type type, Generate function, Parameters... parameters) {
  rocrand_generator generator;
  ROCRAND(rocrand_create_generator(&generator, type));
  if (type < ROCRAND_RNG_QUASI_DEFAULT) ROCRAND(rocrand_set_seed(generator, seed));
  DeviceArray<T> out(n);
  ROCRAND(function(generator, out, n, parameters...));
  auto values = out.read();
  ROCRAND(rocrand_destroy_generator(generator));
  return values;
}

// Skipping ahead to a thread's subsequence is slow on the host, so each state comes from the one before.
template <class State> void checkSubsequences(rocrand_rng_type type) {
  std::vector<unsigned> want(n);
  State start;
  rocrand_init(seed, 0, 0, &start);
  for (size_t thread = 0; thread < threads; thread++, skipahead_subsequence(1, &start)) {
    State state = start;
    for (size_t i = thread; i < n; i += threads) want[i] = rocrand(&state);
  }
  CHECK_EQUAL(generate<unsigned>(type, rocrand_generate), want);
}

void xorwow() { checkSubsequences<rocrand_state_xorwow>(ROCRAND_RNG_PSEUDO_XORWOW); }

void mrg32k3a() { checkSubsequences<rocrand_state_mrg32k3a>(ROCRAND_RNG_PSEUDO_MRG32K3A); }

template <class T, class Next> std::vector<T> philoxOnHost(Next next) {
  rocrand_state_philox4x32_10 state;
  rocrand_init(seed, 0, 0, &state);
  return tabulate<T>(n, [&](size_t) { return next(&state); });
}

void philox() {
  CHECK_EQUAL(generate<unsigned>(ROCRAND_RNG_PSEUDO_PHILOX4_32_10, rocrand_generate),
              philoxOnHost<unsigned>([](auto *state) { return rocrand(state); }));
}

// The header's engine runs on devices only. This is the recurrence of Saito and Matsumoto, with the header's tables.
void mtgp32() {
  std::vector<unsigned> want(n);
  for (size_t block = 0; block < threads / 256; block++) {
    const auto &p = mtgp32dc_params_fast_11213[block];
    std::vector<unsigned> x(MTGP_N + n / threads * 256 + 256);
    rocrand_device::rocrand_mtgp32_init_state(x.data(), &p, seed + block + 1);
    for (size_t k = 0, i; (i = k / 256 * threads + block * 256 + k % 256) < n; k++) {
      unsigned mixed = (x[k] & p.mask) ^ x[k + 1], t = x[k + p.pos - 1];
      mixed ^= mixed << p.sh1 ^ x[k + p.pos] >> p.sh2;
      x[k + MTGP_N] = mixed ^ p.tbl[mixed % 16];
      want[i] = x[k + MTGP_N] ^ p.tmp_tbl[(t ^ t >> 8 ^ t >> 16 ^ t >> 24) % 16];
    }
  }
  CHECK_EQUAL(generate<unsigned>(ROCRAND_RNG_PSEUDO_MTGP32, rocrand_generate), want);
}

// Point i of a Sobol sequence combines the direction vectors that the Gray code of i selects.
template <class T> T sobolPoint(const T *directions, size_t i) {
  T point = 0;
  for (size_t gray = i ^ i >> 1; gray; gray >>= 1, directions++) point ^= gray & 1 ? *directions : 0;
  return point;
}

template <class T> void checkClose(const std::vector<T> &got, const std::vector<T> &want, double tolerance) {
  for (size_t i = 0; i < n; i++)
    if (!(std::abs(got[i] - want[i]) <= tolerance)) FAIL("element ", i, " is ", got[i], ", want ", want[i]);
}

void sobol32() {
  CHECK_EQUAL(generate<unsigned>(ROCRAND_RNG_QUASI_SOBOL32, rocrand_generate),
              tabulate<unsigned>(n, [](size_t i) { return sobolPoint(h_sobol32_direction_vectors, i); }));
}

void sobol64() {
  checkClose(generate<double>(ROCRAND_RNG_QUASI_SOBOL64, rocrand_generate_uniform_double),
             tabulate<double>(n, [](size_t i) { return sobolPoint(h_sobol64_direction_vectors, i) * 0x1p-64; }), 1e-15);
}

void distributions() {
  constexpr auto type = ROCRAND_RNG_PSEUDO_PHILOX4_32_10;
  checkClose(generate<float>(type, rocrand_generate_uniform),
             philoxOnHost<float>([](auto *state) { return rocrand_uniform(state); }), 1e-7);
  // Single precision uses the hardware's sine and cosine, which are approximate.
  checkClose(generate<float>(type, rocrand_generate_normal, 0.f, 1.f),
             philoxOnHost<float>([](auto *state) { return rocrand_normal(state); }), 1e-4);
  auto pairs = philoxOnHost<double2>([](auto *state) { return rocrand_normal_double2(state); });
  checkClose(generate<double>(type, rocrand_generate_normal_double, 0., 1.),
             tabulate<double>(n, [&](size_t i) { return i % 2 ? pairs[i / 2].y : pairs[i / 2].x; }), 1e-13);

  // Six standard errors of the mean.
  auto counts = generate<unsigned>(type, rocrand_generate_poisson, 20.);
  CHECK(std::abs(std::accumulate(counts.begin(), counts.end(), 0.) / n - 20) < 6 * std::sqrt(20. / n));
}

int main(int argc, char **argv) {
  return runCases(argc, argv,
                  {CASE(xorwow), CASE(mrg32k3a), CASE(philox), CASE(mtgp32), CASE(sobol32), CASE(sobol64),
                   CASE(distributions)});
}

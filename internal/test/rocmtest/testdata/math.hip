// The device math library, against the host's in long double. The bounds are those that AMD gives in doc/OCML.md of
// the ROCm device libraries, in units in the last place.
#include "hip.h"

#include <algorithm>
#include <cmath>
#include <limits>

using Real = long double;
#ifndef __HIP_DEVICE_COMPILE__
static_assert(std::numeric_limits<Real>::digits >= 64, "the reference needs more precision than double has");
#endif

struct Range {
  double low, high;
};

template <class T> std::vector<T> edgeValues() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values{Limits::quiet_NaN(), Limits::infinity(), -Limits::infinity()};
  const Real pi = acosl(-1), largest = Limits::max(), smallest = Limits::denorm_min();
  for (Real edge : std::initializer_list<Real>{0, smallest, Limits::min(), Limits::epsilon(), 0.5, 1, 1.5, 2, 3, 10,
                                               pi / 4, pi / 2, pi, 1e5 * pi, 1 / Limits::epsilon(), 1e22,
                                               logl(largest), logl(smallest), sqrtl(largest), 1 / largest, largest})
    for (T value : {std::nextafter(T(edge), T(0)), T(edge), std::nextafter(T(edge), Limits::max())})
      values.insert(values.end(), {value, -value});
  return values;
}

// Edge values (all pairs of them, for two arguments), random values in the range, and random bit patterns.
template <class T> struct Inputs {
  std::vector<T> x, y;

  Inputs(Range range, bool pairs) {
    const auto edges = edgeValues<T>();
    for (T a : edges)
      for (size_t i = 0; i < (pairs ? edges.size() : 1); i++) add(a, edges[i]);
    std::mt19937_64 random(1);
    std::uniform_real_distribution<T> inRange(range.low, range.high);
    auto anyValue = [&] {
      auto bits = random();
      T value;
      std::memcpy(&value, &bits, sizeof value);
      return std::isnan(value) ? T(1) : value; // What a signalling NaN gives is not specified.
    };
    for (int i = 0; i < 8192; i++) {
      T a = inRange(random), b = anyValue();
      add(a, inRange(random));
      add(b, anyValue());
    }
  }
  void add(T a, T b) { x.push_back(a), y.push_back(b); }
};

// Infinity counts as the value after the largest finite one.
template <class T> Real errorInUlps(T got, Real want) {
  using Limits = std::numeric_limits<T>;
  if (std::isnan(got) || std::isnan(want)) return std::isnan(got) && std::isnan(want) ? 0 : INFINITY;
  const Real overflow = ldexpl(1, Limits::max_exponent);
  auto clamp = [&](Real value) { return std::clamp(value, -overflow, overflow); };
  int exponent = std::clamp(ilogbl(want), Limits::min_exponent - 1, Limits::max_exponent - 1);
  return ldexpl(fabsl(clamp(got) - clamp(want)), Limits::digits - 1 - exponent);
}

template <class T, class F> __global__ void evaluate(const T *x, const T *y, T *out, size_t n, F f) {
  if (unsigned i = globalIndex(); i < n) out[i] = f(x[i], y[i]);
}

template <class T, class F>
void checkFunction(const char *name, double bound, Range range, bool pairs, F f, Real (*reference)(T, T)) {
  Inputs<T> in(range, pairs);
  DeviceArray<T> x(in.x), y(in.y), out(x.size);
  evaluate<<<blocksFor(x.size), blockSize>>>(x.get(), y.get(), out.get(), x.size, f);
  auto got = out.read();
  auto errors = tabulate<Real>(x.size, [&](size_t i) -> Real {
    Real want = reference(in.x[i], in.y[i]);
    bool wrongZero = bound == 0 && want == 0 && std::signbit(got[i]) != std::signbit(want); // Exact is to the bit.
    return wrongZero ? INFINITY : errorInUlps(got[i], want);
  });
  size_t worst = std::max_element(errors.begin(), errors.end()) - errors.begin();
  std::printf("%-20s %-6s %6.2Lf ulp, bound %g\n", name, sizeof(T) == 4 ? "float" : "double", errors[worst], bound);
  if (errors[worst] > bound)
    FAIL(std::hexfloat, name, " at x=", in.x[worst], " y=", in.y[worst], " is ", got[worst], ", want ",
         reference(in.x[worst], in.y[worst]));
}

#define CHECK_FUNCTION(T, onDevice, onHost, bound, low, high)                                                          \
  checkFunction<T>(                                                                                                    \
      #onDevice, bound, {low, high}, std::strchr(#onDevice, 'y'), [] __device__(T x, T y) -> T { return onDevice; },  \
      [](T x, T y) -> Real { return onHost; })

#define WITHIN(floatBound, doubleBound, name, arguments, low, high)                                                    \
  CHECK_FUNCTION(float, name##f arguments, name##l arguments, floatBound, low, high);                                  \
  CHECK_FUNCTION(double, name arguments, name##l arguments, doubleBound, low, high)

#define EXACT(expression)                                                                                              \
  CHECK_FUNCTION(float, expression, expression, 0, -100, 100);                                                         \
  CHECK_FUNCTION(double, expression, expression, 0, -100, 100)

void exactOperations() {
  EXACT(x / y);
  EXACT(1 / x);
  EXACT(std::sqrt(x));
  EXACT(std::fma(x, y, -x));
  EXACT(std::fmod(x, y));
  EXACT(std::remainder(x, y));
  EXACT(std::floor(x));
  EXACT(std::rint(x));
  EXACT(std::trunc(x));
  EXACT(std::ldexp(x, -100));
}

Real rsqrtl(Real x) { return 1 / sqrtl(x); }

void powersAndLogarithms() {
  WITHIN(3, 3, exp, (x), -110, 110);
  WITHIN(3, 3, exp2, (x), -160, 160);
  WITHIN(3, 3, exp10, (x), -50, 50);
  WITHIN(3, 3, expm1, (x), -2, 2);
  WITHIN(3, 3, log, (x), 0, 4);
  WITHIN(3, 3, log2, (x), 0, 4);
  WITHIN(3, 3, log10, (x), 0, 4);
  WITHIN(2, 2, log1p, (x), -1, 2);
  WITHIN(16, 16, pow, (x, y), 0, 25);
  WITHIN(2, 2, cbrt, (x), -100, 100);
  WITHIN(2, 2, rsqrt, (x), 0, 100);
  WITHIN(4, 4, hypot, (x, y), -100, 100);
}

// Half of the random bit patterns are large arguments.
void trigonometry() {
  WITHIN(4, 4, sin, (x), -1e6, 1e6);
  WITHIN(4, 4, cos, (x), -1e6, 1e6);
  WITHIN(5, 5, tan, (x), -1e6, 1e6);
  WITHIN(4, 4, asin, (x), -1, 1);
  WITHIN(4, 4, acos, (x), -1, 1);
  WITHIN(5, 5, atan, (x), -10, 10);
  WITHIN(6, 6, atan2, (y, x), -10, 10);
}

void hyperbolicFunctions() {
  WITHIN(4, 4, sinh, (x), -90, 90);
  WITHIN(4, 4, cosh, (x), -90, 90);
  WITHIN(5, 5, tanh, (x), -10, 10);
  WITHIN(4, 4, asinh, (x), -10, 10);
  WITHIN(4, 4, acosh, (x), 1, 10);
  WITHIN(5, 5, atanh, (x), -1, 1);
}

void specialFunctions() {
  WITHIN(16, 16, erf, (x), -6, 6);
  WITHIN(16, 16, erfc, (x), -6, 28);
  WITHIN(16, 16, tgamma, (std::abs(x)), 0, 36); // For negative arguments, ROCm 5.2's own formula breaks the bound.
  WITHIN(6, 4, lgamma, (std::abs(x)), 0, 40); // AMD gives no bound for negative arguments.
}

int main(int argc, char **argv) {
  return runCases(argc, argv,
                  {CASE(exactOperations), CASE(powersAndLogarithms), CASE(trigonometry), CASE(hyperbolicFunctions),
                   CASE(specialFunctions)});
}

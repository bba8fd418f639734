#include <cmath>
#include <math_constants.h>

namespace geo {

static constexpr double kEarthRadiusKm = 6371.0;

template <typename Real> __device__ Real radians(Real degrees) { return degrees * Real(CUDART_PI / 180); }

__global__ void distances(const double2 *from, double2 to, double *km, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  using std::cos;
  using std::sin;
  double a = std::pow(sin(radians(to.x - from[i].x) / 2), 2) +
             cos(radians(from[i].x)) * cos(radians(to.x)) * std::pow(sin(radians(to.y - from[i].y) / 2), 2);
  km[i] = 2 * kEarthRadiusKm * std::atan2(std::sqrt(a), std::sqrt(1 - a));
}

}  // namespace geo

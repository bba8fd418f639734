#include <math.h>

struct Option {
    double spot, strike, years;
};

__host__ __device__ inline double cnd(double d) { return 0.5 * erfc(-d * M_SQRT1_2); }

__global__ void blackScholes(double2 *prices, const Option *options, double r, double sigma, int count)
{
    const int i = blockDim.x * blockIdx.x + threadIdx.x;
    if (i >= count) return;

    const auto [S, K, T] = options[i];
    double d1 = (log(S / K) + (r + 0.5 * pow(sigma, 2)) * T) / (sigma * sqrt(T));
    double d2 = d1 - sigma * sqrt(T);
    double discounted = K * exp(-r * T);

    prices[i].x = S * normcdf(d1) - discounted * normcdf(d2);  // call
    prices[i].y = discounted * cnd(-d2) - S * cnd(-d1);        // put
}

#include "fast_math.hpp"

#include <cmath>

namespace outspan::bench {
namespace {

inline float normal(float d) {
  const float k = 1 / (1 + 0.2316419F * std::abs(d));
  const float tail =
      0.39894228F * std::exp(-0.5F * d * d) * k *
      (0.31938153F + k * (-0.35656378F + k * (1.7814779F + k * (-1.8212560F + k * 1.3302744F))));
  return d > 0 ? 1 - tail : tail;
}

}  // namespace

void black_scholes(float* prices, const float* spot, const float* strike, const float* years, float rate,
                   float volatility, int n) {
#pragma omp parallel for simd
  for (int i = 0; i < n; ++i) {
    const float spread = volatility * std::sqrt(years[i]),
                discounted = strike[i] * std::exp(-rate * years[i]);
    const float d =
        (std::log(spot[i] / strike[i]) + (rate + 0.5F * volatility * volatility) * years[i]) / spread;
    const float call = spot[i] * normal(d) - discounted * normal(d - spread),
                put = call - spot[i] + discounted;
    prices[i] = call;
    prices[n + i] = put;
  }
}

}  // namespace outspan::bench

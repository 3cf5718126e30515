// Kernels that compute much and move little.
#include <cmath>

#include "fast_math.hpp"
#include "problem.hpp"

namespace outspan::bench {
namespace {

constexpr const char* kMandelbrot = R"(
__global__ void run(int *out, int side, int limit) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= side || y >= side) return;
  float cr = -2 + 3.0f * x / side, ci = -1.5f + 3.0f * y / side, zr = 0, zi = 0;
  int n = 0;
  while (n < limit && zr * zr + zi * zi <= 4) {
    float next = zr * zr - zi * zi + cr;
    zi = 2 * zr * zi + ci;
    zr = next;
    ++n;
  }
  out[y * side + x] = n;
})";

void mandelbrot(int* out, int side, int limit) {
#pragma omp parallel for schedule(dynamic)
  for (int y = 0; y < side; ++y) {
    for (int x = 0; x < side; ++x) {
      const float cr = -2 + 3.0F * x / side, ci = -1.5F + 3.0F * y / side;
      float zr = 0, zi = 0;
      int n = 0;
      for (; n < limit && zr * zr + zi * zi <= 4; ++n) {
        const float next = zr * zr - zi * zi + cr;
        zi = 2 * zr * zi + ci;
        zr = next;
      }
      out[y * side + x] = n;
    }
  }
}

/// Compilers fuse different products, which changes the count of some points on the set's edge.
Problem mandelbrot_problem() {
  constexpr int kSide = 1024, kLimit = 256;
  const auto out = Numbers::int_zeros(kSide * kSide);
  return {.source = kMandelbrot,
          .grid = {kSide / 16, kSide / 16, 1},
          .block = {16, 16, 1},
          .arguments = {out, kSide, kLimit},
          .native = [=] { mandelbrot(out.data<int>(), kSide, kLimit); },
          .outliers = 0.005};
}

constexpr const char* kBlackScholes = R"(
__device__ float normal(float d) {
  float k = 1 / (1 + 0.2316419f * fabsf(d));
  float tail = 0.39894228f * expf(-0.5f * d * d) * k *
               (0.31938153f + k * (-0.35656378f + k * (1.7814779f + k * (-1.8212560f + k * 1.3302744f))));
  return d > 0 ? 1 - tail : tail;
}
__global__ void run(float *prices, const float *spot, const float *strike, const float *years, float rate,
                    float volatility, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float spread = volatility * sqrtf(years[i]), discounted = strike[i] * expf(-rate * years[i]);
  float d = (logf(spot[i] / strike[i]) + (rate + 0.5f * volatility * volatility) * years[i]) / spread;
  float call = spot[i] * normal(d) - discounted * normal(d - spread), put = call - spot[i] + discounted;
  prices[i] = call;
  prices[n + i] = put;
})";

Problem black_scholes_problem() {
  constexpr int kOptions = 1 << 22;
  constexpr float kRate = 0.02F, kVolatility = 0.3F;
  const auto prices = Numbers::float_zeros(2 * kOptions), spot = Numbers::between(kOptions, 5, 30),
             strike = Numbers::between(kOptions, 1, 100), years = Numbers::between(kOptions, 0.25F, 10);
  return {kBlackScholes,
          {kOptions / 256, 1, 1},
          {256, 1, 1},
          {prices, spot, strike, years, kRate, kVolatility, kOptions},
          [=] {
            black_scholes(prices.data(), spot.data(), strike.data(), years.data(), kRate, kVolatility,
                          kOptions);
          },
          1e-5};
}

constexpr const char* kBodies = R"(
__global__ void run(float *pull, const float *x, const float *y, const float *z, const float *mass, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float px = x[i], py = y[i], pz = z[i], ax = 0, ay = 0, az = 0;
  for (int j = 0; j < n; ++j) {
    float dx = x[j] - px, dy = y[j] - py, dz = z[j] - pz;
    float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + 0.01f), scale = mass[j] * inverse * inverse * inverse;
    ax += dx * scale, ay += dy * scale, az += dz * scale;
  }
  pull[i] = ax, pull[n + i] = ay, pull[2 * n + i] = az;
})";

void bodies(float* __restrict pull, const float* x, const float* y, const float* z, const float* mass,
            int n) {
#pragma omp parallel for
  for (int i = 0; i < n; ++i) {
    float ax = 0, ay = 0, az = 0;
    for (int j = 0; j < n; ++j) {
      const float dx = x[j] - x[i], dy = y[j] - y[i], dz = z[j] - z[i];
      const float inverse = 1 / std::sqrt(dx * dx + dy * dy + dz * dz + 0.01F);
      const float scale = mass[j] * inverse * inverse * inverse;
      ax += dx * scale, ay += dy * scale, az += dz * scale;
    }
    pull[i] = ax, pull[n + i] = ay, pull[2 * n + i] = az;
  }
}

Problem bodies_problem() {
  constexpr int kCount = 6144;
  const auto pull = Numbers::float_zeros(3 * kCount), x = Numbers::between(kCount, -1, 1),
             y = Numbers::between(kCount, -1, 1), z = Numbers::between(kCount, -1, 1),
             mass = Numbers::between(kCount, 1, 2);
  return {kBodies,
          {kCount / 128, 1, 1},
          {128, 1, 1},
          {pull, x, y, z, mass, kCount},
          [=] { bodies(pull.data(), x.data(), y.data(), z.data(), mass.data(), kCount); },
          1e-4};
}

}  // namespace

std::vector<Case> arithmetic_cases() {
  return {
      {"mandelbrot", 0.25, mandelbrot_problem, Case::Kind::kComputeBound},
      {"black-scholes", 1.2, black_scholes_problem, Case::Kind::kComputeBound},
      {"n-body", {}, bodies_problem, Case::Kind::kComputeBound},
  };
}

}  // namespace outspan::bench

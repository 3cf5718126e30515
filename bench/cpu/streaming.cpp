// Kernels that pass once over large arrays.
#include "problem.hpp"

namespace outspan::bench {
namespace {

constexpr int kCount = 1 << 25, kSide = 4096;

constexpr const char* kSaxpy = R"(
__global__ void run(float *y, const float *x, float a, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
})";

constexpr const char* kStridedSaxpy = R"(
__global__ void run(float *y, const float *x, float a, int n) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x) y[i] += a * x[i];
})";

void saxpy(float* __restrict y, const float* __restrict x, float a, int n) {
#pragma omp parallel for
  for (int i = 0; i < n; ++i) y[i] += a * x[i];
}

Problem saxpy_problem(const char* source, unsigned blocks) {
  const auto y = Numbers::small(kCount), x = Numbers::small(kCount);
  return {source, {blocks, 1, 1}, {256, 1, 1}, {y, x, 2.0F, kCount}, [=] {
            saxpy(y.data(), x.data(), 2, kCount);
          }};
}

constexpr const char* kStencil = R"(
__global__ void run(float *out, const float *in, int w, int h) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x > 0 && x < w - 1 && y > 0 && y < h - 1)
    out[y * w + x] = 0.25f * (in[y * w + x - 1] + in[y * w + x + 1] + in[(y - 1) * w + x] + in[(y + 1) * w + x]);
})";

void stencil(float* __restrict out, const float* __restrict in, long w, long h) {
#pragma omp parallel for
  for (long y = 1; y < h - 1; ++y) {
    for (long x = 1; x < w - 1; ++x)
      out[y * w + x] =
          0.25F * (in[y * w + x - 1] + in[y * w + x + 1] + in[(y - 1) * w + x] + in[(y + 1) * w + x]);
  }
}

Problem stencil_problem(unsigned width, unsigned height) {
  const auto in = Numbers::small(kSide * kSide), out = Numbers::small(in.size());
  return {kStencil, {kSide / width, kSide / height, 1}, {width, height, 1}, {out, in, kSide, kSide}, [=] {
            stencil(out.data(), in.data(), kSide, kSide);
          }};
}

constexpr const char* kTranspose = R"(
__global__ void run(float *out, const float *in, int n) {
  __shared__ float tile[32][33];
  int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32 + threadIdx.y;
  for (int j = 0; j < 32; j += 8) tile[threadIdx.y + j][threadIdx.x] = in[(y + j) * n + x];
  __syncthreads();
  x = blockIdx.y * 32 + threadIdx.x, y = blockIdx.x * 32 + threadIdx.y;
  for (int j = 0; j < 32; j += 8) out[(y + j) * n + x] = tile[threadIdx.x][threadIdx.y + j];
})";

/// Through a tile, because the rows of a column all fall in one set of the cache.
void transpose(float* __restrict out, const float* __restrict in, long n) {
  constexpr int kTile = 32;
#pragma omp parallel for collapse(2)
  for (long top = 0; top < n; top += kTile) {
    for (long left = 0; left < n; left += kTile) {
      std::array<std::array<float, kTile>, kTile> tile;
      for (int y = 0; y < kTile; ++y) std::copy_n(in + (top + y) * n + left, kTile, tile[y].begin());
      for (int x = 0; x < kTile; ++x) {
        for (int y = 0; y < kTile; ++y) out[(left + x) * n + top + y] = tile[y][x];
      }
    }
  }
}

Problem transpose_problem() {
  const auto in = Numbers::between(kSide * kSide, 0, 1), out = Numbers::float_zeros(in.size());
  return {kTranspose, {kSide / 32, kSide / 32, 1}, {32, 8, 1}, {out, in, kSide}, [=] {
            transpose(out.data(), in.data(), kSide);
          }};
}

}  // namespace

std::vector<Case> streaming_cases() {
  return {
      {"saxpy", 1.1, [] { return saxpy_problem(kSaxpy, kCount / 256); }},
      {"saxpy-grid-stride", 1.5, [] { return saxpy_problem(kStridedSaxpy, 64); }},
      {"stencil-32x8", 1.3, [] { return stencil_problem(32, 8); }},
      {"stencil-16x16", 1.3, [] { return stencil_problem(16, 16); }},
      {"transpose-tiled", {}, transpose_problem},
  };
}

}  // namespace outspan::bench

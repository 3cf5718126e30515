// Products of matrices, dense and sparse.
#include <cstring>
#include <span>

#include "problem.hpp"

namespace outspan::bench {
namespace {

constexpr int kTile = 16;

constexpr const char* kTiledProduct = R"(
__global__ void run(float *c, const float *a, const float *b, int n) {
  __shared__ float left[16][16], right[16][16];
  int x = blockIdx.x * 16 + threadIdx.x, y = blockIdx.y * 16 + threadIdx.y;
  float sum = 0;
  for (int k = 0; k < n; k += 16) {
    left[threadIdx.y][threadIdx.x] = a[y * n + k + threadIdx.x];
    right[threadIdx.y][threadIdx.x] = b[(k + threadIdx.y) * n + x];
    __syncthreads();
    for (int j = 0; j < 16; ++j) sum += left[threadIdx.y][j] * right[j][threadIdx.x];
    __syncthreads();
  }
  c[y * n + x] = sum;
})";

/// The kernel's own loops. Of the orders that were tried, GCC makes the best of this one.
void product(float* __restrict c, const float* __restrict a, const float* __restrict b, long n) {
#pragma omp parallel for collapse(2)
  for (long top = 0; top < n; top += kTile) {
    for (long edge = 0; edge < n; edge += kTile) {
      std::array<std::array<float, kTile>, kTile> sums{}, left, right;
      for (long k = 0; k < n; k += kTile) {
        for (int y = 0; y < kTile; ++y) {
          for (int x = 0; x < kTile; ++x)
            left[y][x] = a[(top + y) * n + k + x], right[y][x] = b[(k + y) * n + edge + x];
        }
        for (int y = 0; y < kTile; ++y) {
          for (int x = 0; x < kTile; ++x) {
            for (int j = 0; j < kTile; ++j) sums[y][x] += left[y][j] * right[j][x];
          }
        }
      }
      for (int y = 0; y < kTile; ++y) std::ranges::copy(sums[y], c + (top + y) * n + edge);
    }
  }
}

using Row [[gnu::vector_size(kTile * sizeof(float))]] = float;

/// The same, written with a tile's row as one vector.
void product_in_vectors(float* __restrict c, const float* __restrict a, const float* __restrict b, long n) {
#pragma omp parallel for collapse(2)
  for (long top = 0; top < n; top += kTile) {
    for (long left = 0; left < n; left += kTile) {
      std::array<Row, kTile> sums{}, right{};
      for (long k = 0; k < n; k += kTile) {
        for (int j = 0; j < kTile; ++j) std::memcpy(&right[j], b + (k + j) * n + left, sizeof(Row));
        for (int y = 0; y < kTile; ++y) {
          for (int j = 0; j < kTile; ++j) sums[y] += a[(top + y) * n + k + j] * right[j];
        }
      }
      for (int y = 0; y < kTile; ++y) std::memcpy(c + (top + y) * n + left, &sums[y], sizeof(Row));
    }
  }
}

constexpr const char* kPlainProduct = R"(
__global__ void run(float *c, const float *a, const float *b, int n) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= n || y >= n) return;
  float sum = 0;
  for (int k = 0; k < n; ++k) sum += a[y * n + k] * b[k * n + x];
  c[y * n + x] = sum;
})";

/// In the order that walks along rows, which vectorises.
void product_by_rows(float* __restrict c, const float* __restrict a, const float* __restrict b, long n) {
#pragma omp parallel for
  for (long y = 0; y < n; ++y) {
    std::fill_n(c + y * n, n, 0);
    for (long k = 0; k < n; ++k) {
      for (long x = 0; x < n; ++x) c[y * n + x] += a[y * n + k] * b[k * n + x];
    }
  }
}

Problem product_problem(const char* source, int side, decltype(product)* loops) {
  const auto a = Numbers::small(side * side), b = Numbers::small(a.size()), c = Numbers::small(a.size());
  const unsigned tiles = side / kTile;
  return {source, {tiles, tiles, 1}, {kTile, kTile, 1}, {c, a, b, side}, [=] {
            loops(c.data(), a.data(), b.data(), side);
          }};
}

constexpr const char* kMatrixVector = R"(
__global__ void run(float *y, const float *a, const float *x, int rows, int columns) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows) return;
  float sum = 0;
  for (int j = 0; j < columns; ++j) sum += a[row * columns + j] * x[j];
  y[row] = sum;
})";

void matrix_vector(float* __restrict y, const float* __restrict a, const float* __restrict x, long rows,
                   long columns) {
#pragma omp parallel for
  for (long row = 0; row < rows; ++row) {
    float sum = 0;
    for (long j = 0; j < columns; ++j) sum += a[row * columns + j] * x[j];
    y[row] = sum;
  }
}

Problem matrix_vector_problem(int rows, int columns) {
  const auto y = Numbers::float_zeros(rows), a = Numbers::small(rows * columns), x = Numbers::small(columns);
  return {kMatrixVector, {(rows + 255U) / 256, 1, 1}, {256, 1, 1}, {y, a, x, rows, columns}, [=] {
            matrix_vector(y.data(), a.data(), x.data(), rows, columns);
          }};
}

constexpr const char* kSparse = R"(
__global__ void run(float *y, const int *starts, const int *columns, const float *values, const float *x, int rows) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows) return;
  float sum = 0;
  for (int j = starts[row]; j < starts[row + 1]; ++j) sum += values[j] * x[columns[j]];
  y[row] = sum;
})";

void sparse(float* __restrict y, const int* starts, const int* columns, const float* values, const float* x,
            int rows) {
#pragma omp parallel for
  for (int row = 0; row < rows; ++row) {
    float sum = 0;
    for (int j = starts[row]; j < starts[row + 1]; ++j) sum += values[j] * x[columns[j]];
    y[row] = sum;
  }
}

/// Rows have 8 to 23 entries, scattered over a band.
Problem sparse_problem() {
  constexpr int kRows = 1 << 19, kBand = 4096;
  const auto starts = Numbers::int_zeros(kRows + 1);
  int* const start = starts.data<int>();
  for (int row = 0; row < kRows; ++row) start[row + 1] = start[row] + 8 + Numbers::random() % 16;
  const auto columns = Numbers::int_zeros(start[kRows]), values = Numbers::small(columns.size());
  for (int row = 0; row < kRows; ++row) {
    const std::span entries(columns.data<int>() + start[row], columns.data<int>() + start[row + 1]);
    std::ranges::generate(entries, [&] { return (row + Numbers::random() % kBand) % kRows; });
    std::ranges::sort(entries);
  }
  const auto y = Numbers::float_zeros(kRows), x = Numbers::small(kRows);
  return {kSparse, {kRows / 256, 1, 1}, {256, 1, 1}, {y, starts, columns, values, x, kRows}, [=] {
            sparse(y.data(), start, columns.data<int>(), values.data(), x.data(), kRows);
          }};
}

}  // namespace

std::vector<Case> matrix_cases() {
  return {
      {"product-tiled", 1.2, [] { return product_problem(kTiledProduct, 1024, product); },
       Case::Kind::kComputeBound},
      {"product-tiled-vs-vectors",
       {},
       [] { return product_problem(kTiledProduct, 1024, product_in_vectors); },
       Case::Kind::kSecondBaseline},
      {"product-plain", {}, [] { return product_problem(kPlainProduct, 768, product_by_rows); }},
      {"row-for-each-thread", 1, [] { return matrix_vector_problem(4096, 4096); }},
      {"sparse-csr", {}, sparse_problem},
  };
}

}  // namespace outspan::bench

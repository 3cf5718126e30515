// Kernels whose threads combine their values.
#include <cmath>
#include <numeric>

#include "problem.hpp"

namespace outspan::bench {
namespace {

constexpr int kCount = 1 << 25, kBins = 256;

constexpr const char* kSumByShuffles = R"(
__global__ void run(float *total, const float *x, int n) {
  float sum = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x) sum += x[i];
  for (int d = 16; d > 0; d /= 2) sum += __shfl_down_sync(~0u, sum, d);
  if (threadIdx.x % 32 == 0) atomicAdd(total, sum);
})";

/// OpenCL has no warps.
constexpr const char* kSumWithoutShuffles = R"(
__global__ void run(float *total, const float *x, int n) {
  __shared__ float part[256];
  float sum = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x) sum += x[i];
  part[threadIdx.x] = sum;
  __syncthreads();
  if (threadIdx.x % 32 == 0) {
    for (int d = 1; d < 32; ++d) sum += part[threadIdx.x + d];
    atomicAdd(total, sum);
  }
})";

constexpr const char* kSumByTree = R"(
__global__ void run(float *total, const float *x, int n) {
  __shared__ float part[256];
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  part[threadIdx.x] = i < n ? x[i] : 0;
  __syncthreads();
  for (int d = blockDim.x / 2; d > 0; d /= 2) {
    if (threadIdx.x < d) part[threadIdx.x] += part[threadIdx.x + d];
    __syncthreads();
  }
  if (threadIdx.x == 0) atomicAdd(total, part[0]);
})";

void sum(float* total, const float* x, int n) {
  float own = 0;
#pragma omp parallel for reduction(+ : own)
  for (int i = 0; i < n; ++i) own += x[i];
  *total += own;
}

Problem sum_problem(const char* source, unsigned blocks, const char* portable = "") {
  const auto total = Numbers::float_zeros(1), x = Numbers::small(kCount);
  return {.source = source,
          .grid = {blocks, 1, 1},
          .block = {256, 1, 1},
          .arguments = {total, x, kCount},
          .native = [=] { sum(total.data(), x.data(), kCount); },
          .portable = portable};
}

constexpr const char* kHistogram = R"(
__global__ void run(int *bins, const int *x, int n) {
  __shared__ int own[256];
  own[threadIdx.x] = 0;
  __syncthreads();
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x)
    atomicAdd(&own[x[i] & 255], 1);
  __syncthreads();
  atomicAdd(&bins[threadIdx.x], own[threadIdx.x]);
})";

void histogram(int* __restrict bins, const int* __restrict x, int n) {
#pragma omp parallel for reduction(+ : bins[ : kBins])
  for (int i = 0; i < n; ++i) ++bins[x[i] & (kBins - 1)];
}

Problem histogram_problem() {
  constexpr int kValues = 1 << 24;
  const auto bins = Numbers::int_zeros(kBins), x = Numbers(kValues, Numbers::random);
  return {kHistogram, {256, 1, 1}, {kBins, 1, 1}, {bins, x, kValues}, [=] {
            histogram(bins.data<int>(), x.data<int>(), kValues);
          }};
}

constexpr const char* kScan = R"(
__global__ void run(float *out, const float *x) {
  __shared__ float sums[256];
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  sums[threadIdx.x] = x[i];
  __syncthreads();
  for (int d = 1; d < blockDim.x; d *= 2) {
    float before = threadIdx.x >= d ? sums[threadIdx.x - d] : 0;
    __syncthreads();
    sums[threadIdx.x] += before;
    __syncthreads();
  }
  out[i] = sums[threadIdx.x];
})";

void scan(float* __restrict out, const float* __restrict x, long n, long width) {
#pragma omp parallel for
  for (long first = 0; first < n; first += width) std::partial_sum(x + first, x + first + width, out + first);
}

Problem scan_problem() {
  constexpr int kValues = 1 << 23;
  const auto out = Numbers::float_zeros(kValues), x = Numbers::small(kValues);
  return {
      kScan, {kValues / 256, 1, 1}, {256, 1, 1}, {out, x}, [=] { scan(out.data(), x.data(), kValues, 256); }};
}

constexpr const char* kSoftmax = R"(
__global__ void run(float *out, const float *x, int width) {
  __shared__ float part[128];
  int row = blockIdx.x * width, t = threadIdx.x;
  float most = -1e30f, sum = 0;
  for (int i = t; i < width; i += blockDim.x) most = fmaxf(most, x[row + i]);
  part[t] = most;
  __syncthreads();
  for (int d = blockDim.x / 2; d > 0; d /= 2) {
    if (t < d) part[t] = fmaxf(part[t], part[t + d]);
    __syncthreads();
  }
  most = part[0];
  __syncthreads();
  for (int i = t; i < width; i += blockDim.x) sum += out[row + i] = expf(x[row + i] - most);
  part[t] = sum;
  __syncthreads();
  for (int d = blockDim.x / 2; d > 0; d /= 2) {
    if (t < d) part[t] += part[t + d];
    __syncthreads();
  }
  for (int i = t; i < width; i += blockDim.x) out[row + i] /= part[0];
})";

void softmax(float* __restrict out, const float* __restrict x, long n, long width) {
#pragma omp parallel for
  for (long row = 0; row < n; row += width) {
    float most = x[row], total = 0;
    for (long i = row; i < row + width; ++i) most = std::max(most, x[i]);
    for (long i = row; i < row + width; ++i) total += out[i] = std::exp(x[i] - most);
    for (long i = row; i < row + width; ++i) out[i] /= total;
  }
}

Problem softmax_problem() {
  constexpr int kRows = 4096, kWidth = 1024;
  const auto x = Numbers::between(kRows * kWidth, -4, 4), out = Numbers::float_zeros(x.size());
  return {kSoftmax,
          {kRows, 1, 1},
          {128, 1, 1},
          {out, x, kWidth},
          [=] { softmax(out.data(), x.data(), kRows * kWidth, kWidth); },
          1e-4};
}

}  // namespace

std::vector<Case> reduction_cases() {
  return {
      {"reduction-shuffles", 1, [] { return sum_problem(kSumByShuffles, 64, kSumWithoutShuffles); }},
      {"reduction-tree", 1, [] { return sum_problem(kSumByTree, kCount / 256); }},
      {"histogram", {}, histogram_problem},
      {"block-scan", {}, scan_problem},
      {"softmax", {}, softmax_problem},
  };
}

}  // namespace outspan::bench

// Kernels on the CPU device, beside the same loops in C++ under -O3 -march=native, on as many threads.
//
// Each side runs in batches, taking turns, and its best batch counts. Outspan's time is the program's: from
// the first launch until sync returns. Both sides use huge pages, and their results are compared.
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstring>
#include <functional>
#include <outspan/outspan.hpp>
#include <span>
#include <thread>

#include "base/pages.hpp"
#include "base/posix.hpp"

namespace {

constexpr int kCount = 1 << 25, kSide = 4096, kMatrixSide = 1024, kTile = 16;
constexpr int kBatches = 15, kRunsPerBatch = 5;
const unsigned kThreads = outspan::usable_cores();

constexpr const char* kSource = R"(
__global__ void saxpy(float *y, const float *x, float a, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}

__global__ void saxpy_strided(float *y, const float *x, float a, int n) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x) y[i] += a * x[i];
}

__global__ void stencil(float *out, const float *in, int w, int h) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x > 0 && x < w - 1 && y > 0 && y < h - 1)
    out[y * w + x] = 0.25f * (in[y * w + x - 1] + in[y * w + x + 1] + in[(y - 1) * w + x] + in[(y + 1) * w + x]);
}

__global__ void product(float *c, const float *a, const float *b, int n) {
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
}

__global__ void sum_by_shuffles(float *total, const float *x, int n) {
  float sum = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x) sum += x[i];
  for (int d = 16; d > 0; d /= 2) sum += __shfl_down_sync(~0u, sum, d);
  if (threadIdx.x % 32 == 0) atomicAdd(total, sum);
}

__global__ void sum_by_tree(float *total, const float *x, int n) {
  __shared__ float part[256];
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  part[threadIdx.x] = i < n ? x[i] : 0;
  __syncthreads();
  for (int d = blockDim.x / 2; d > 0; d /= 2) {
    if (threadIdx.x < d) part[threadIdx.x] += part[threadIdx.x + d];
    __syncthreads();
  }
  if (threadIdx.x == 0) atomicAdd(total, part[0]);
}
)";

void saxpy(float* __restrict y, const float* __restrict x, float a, int n) {
#pragma omp parallel for num_threads(kThreads)
  for (int i = 0; i < n; ++i) y[i] += a * x[i];
}

void stencil(float* __restrict out, const float* __restrict in, long w, long h) {
#pragma omp parallel for num_threads(kThreads)
  for (long y = 1; y < h - 1; ++y) {
    for (long x = 1; x < w - 1; ++x)
      out[y * w + x] =
          0.25F * (in[y * w + x - 1] + in[y * w + x + 1] + in[(y - 1) * w + x] + in[(y + 1) * w + x]);
  }
}

/// The kernel's own loops. Of the orders that were tried, GCC makes the best of this one.
void product(float* __restrict c, const float* __restrict a, const float* __restrict b, long n) {
#pragma omp parallel for num_threads(kThreads) collapse(2)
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
#pragma omp parallel for num_threads(kThreads) collapse(2)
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

void sum(float* total, const float* x, int n) {
  float own = 0;
#pragma omp parallel for num_threads(kThreads) reduction(+ : own)
  for (int i = 0; i < n; ++i) own += x[i];
  *total += own;
}

/// The same numbers on both sides. They are small integers, so every order of adding them is exact.
struct Twin {
  Twin(const outspan::Context& cu, std::size_t count, unsigned seed)
      : pages(outspan::Pages::anonymous(count * sizeof(float))),
        host(reinterpret_cast<float*>(pages.data()), count),
        device(cu.zeros<float>({count})) {
    for (auto& value : host) value = static_cast<float>(((seed = seed * 1664525 + 1013904223) >> 16) % 3) - 1;
    device.write(std::vector(host.begin(), host.end()));
  }
  outspan::Pages pages;
  std::span<float> host;
  outspan::Array device;
};

class Race {
public:
  Race() {
    fmt::print("{} threads on each side; milliseconds for one run\n\n", kThreads);
    fmt::print("{:<34}{:>9}{:>9}{:>8}{:>8}\n", "", "Outspan", "C++", "ratio", "target");
  }

  Twin numbers(std::size_t count) { return {cu_, count, ++seed_}; }
  outspan::Kernel kernel(const char* name) const { return cu_.buildkernel(kSource, name); }

  void run(std::string_view name, std::optional<double> target, const Twin& result,
           const std::function<void()>& launch, const std::function<void()>& loop) const {
    double ours = INFINITY, theirs = INFINITY;
    for (int batch = 0; batch < kBatches; ++batch) {
      ours = std::min(ours, milliseconds(launch));
      theirs = std::min(theirs, milliseconds(loop));
    }
    if (!std::ranges::equal(result.device.read<float>(), result.host))
      throw std::runtime_error(fmt::format("{}: the two sides disagree", name));
    fmt::print("{:<34}{:>9.2f}{:>9.2f}{:>8.2f}{:>8}{}\n", name, ours, theirs, ours / theirs,
               target ? fmt::format("{:.1f}", *target) : "",
               target && ours / theirs > *target ? "  missed" : "");
  }

private:
  double milliseconds(const std::function<void()>& work) const {
    std::this_thread::sleep_for(std::chrono::milliseconds(30));  // Idle OpenMP threads stop spinning.
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < kRunsPerBatch; ++i) work();
    cu_.sync();
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count() /
           kRunsPerBatch;
  }

  unsigned seed_ = 0;
  outspan::Context cu_ =
      outspan::connect({{"workers", "1"}, {"device", "cpu"}, {"threads", std::to_string(kThreads)}});
};

void race_vectors(Race& race) {
  const auto x = race.numbers(kCount), y = race.numbers(kCount), total = race.numbers(1);
  const auto map = [&](std::string_view name, double target, const outspan::Launcher& launcher) {
    race.run(
        name, target, y, [&] { launcher(y.device, x.device, 2, kCount); },
        [&] { saxpy(y.host.data(), x.host.data(), 2, kCount); });
  };
  map("elementwise", 1.2, race.kernel("saxpy")(kCount / 256, 256));
  map("grid-stride, 64 x 256 threads", 2, race.kernel("saxpy_strided")(64, 256));
  const auto reduce = [&](std::string_view name, const outspan::Launcher& launcher) {
    race.run(
        name, 1, total, [&] { launcher(total.device, x.device, kCount); },
        [&] { sum(total.host.data(), x.host.data(), kCount); });
  };
  reduce("reduction, shuffles", race.kernel("sum_by_shuffles")(64, 256));
  reduce("reduction, tree in each block", race.kernel("sum_by_tree")(kCount / 256, 256));
}

void race_stencil(Race& race) {
  const auto in = race.numbers(std::size_t{kSide} * kSide), out = race.numbers(in.host.size());
  const auto kernel = race.kernel("stencil");
  for (const auto& [width, height] : {std::pair{32, 8}, {16, 16}}) {
    const auto launcher = kernel({kSide / width, kSide / height}, {width, height});
    race.run(
        fmt::format("2-D stencil, {} x {} blocks", width, height), 1.5, out,
        [&] { launcher(out.device, in.device, kSide, kSide); },
        [&] { stencil(out.host.data(), in.host.data(), kSide, kSide); });
  }
}

void race_product(Race& race) {
  const auto a = race.numbers(std::size_t{kMatrixSide} * kMatrixSide), b = race.numbers(a.host.size()),
             c = race.numbers(a.host.size());
  const auto launcher = race.kernel("product")({kMatrixSide / kTile, kMatrixSide / kTile}, {kTile, kTile});
  const auto against = [&](std::string_view name, std::optional<double> target, decltype(product)* loops) {
    race.run(
        name, target, c, [&] { launcher(c.device, a.device, b.device, kMatrixSide); },
        [&] { loops(c.host.data(), a.host.data(), b.host.data(), kMatrixSide); });
  };
  against("tiled matrix product", 1.3, product);
  against("  against explicit vector code", std::nullopt, product_in_vectors);
}

}  // namespace

int main() try {
  Race race;
  race_vectors(race);
  race_stencil(race);
  race_product(race);
} catch (const std::exception& error) {
  static_cast<void>(std::fputs(error.what(), stderr));
  return 1;
}

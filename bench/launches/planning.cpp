// Times the planning of stencils for many pretend workers, each with one device. No step is ever run.
#include <fmt/format.h>

#include <chrono>

#include "plan/planner.hpp"
#include "support/launches.hpp"

namespace outspan::bench {
namespace {

using Clock = std::chrono::steady_clock;
using testing::Span;

constexpr double kTarget = 10, kGrowthTarget = 2;
constexpr std::uint64_t kDeviceBytes = 64 << 20;
constexpr int kWarmUp = 4, kRounds = 5, kLaunchesARound = 4;
constexpr std::array kArrays{ArrayId{0}, ArrayId{1}};

/// The workers, and the side of a square that gives each 4 MiB.
struct Size {
  std::uint32_t workers = 0, side = 0;
};
constexpr std::array<Size, 4> kSizes{{{16, 4096}, {64, 8192}, {256, 16384}, {1024, 32768}}};

constexpr auto kLine = R"(__global__ void k(int* out, const int* in, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = in[max(i - 1, 0)] + in[min(i + 1, n - 1)]; })";
constexpr auto kSquare = R"(__global__ void k(int* out, const int* in, int n) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  out[y * n + x] = in[y * n + max(x - 1, 0)] + in[y * n + min(x + 1, n - 1)] +
                   in[max(y - 1, 0) * n + x] + in[min(y + 1, n - 1) * n + x]; })";

double microseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::micro>(Clock::now() - start).count();
}

Cluster cluster_of(std::uint32_t workers) {
  Cluster cluster;
  for (std::uint32_t i = 0; i < workers; ++i)
    cluster.add_worker({"pretend"}, {DeviceInfo{"CPU", kDeviceBytes, kDeviceBytes, true}});
  return cluster;
}

/// A launch has `pieces` and `steps`; the times are microseconds for each piece.
struct Cost {
  std::size_t pieces = 0, steps = 0;
  double cutting = 0, planning = 0;
};

Cost measure(const CompiledKernel& kernel, bool is_square, Size size) {
  const auto count = size.side * size.side;
  const auto bytes = count * sizeof(int);
  Planner planner(cluster_of(size.workers));
  planner.add_kernel({}, std::make_shared<ptx::Image>(kernel.image));
  for (const auto array : kArrays) planner.add_array(array, bytes, testing::base_of(array), false);

  const auto grid = is_square ? Dim3{size.side / 32, size.side / 8, 1} : Dim3{count / 256, 1, 1};
  const auto block = is_square ? Dim3{32, 8, 1} : Dim3{256, 1, 1};
  const auto request = [&](ArrayId out, ArrayId in) {
    const std::int64_t n = is_square ? size.side : count;
    const auto launch = testing::make_launch(kernel, grid, block, {Span{out, bytes}, Span{in, bytes}, n});
    const auto limits = planner.limits();
    auto cut = cut_launch({kernel.program, launch, kernel.image.labels, limits.has_gpu()}, limits);
    return LaunchRequest{launch, std::make_shared<Cut>(std::move(cut))};
  };
  auto start = Clock::now();
  const std::array requests{request(kArrays[1], kArrays[0]), request(kArrays[0], kArrays[1])};
  const auto cutting = microseconds_since(start) / requests.size();
  if (requests[0].cut->shares.size() != size.workers)
    throw std::runtime_error("The stencil was not spread over all workers.");

  // As in a real run, a launch is planned while the one before it is still under way.
  Steps under_way;
  const auto plan = [&](int launches) {
    for (int i = 0; i < launches; ++i) {
      const std::array queue{planner.admit(requests.at(i % 2))};
      auto operations = planner.launch(queue);
      for (const auto& step : under_way) planner.finish(step.id);
      under_way = std::move(operations.front().steps);
    }
  };
  plan(kWarmUp);
  auto planning = std::numeric_limits<double>::infinity();
  for (int round = 0; round < kRounds; ++round) {
    start = Clock::now();
    plan(kLaunchesARound);
    planning = std::min(planning, microseconds_since(start) / kLaunchesARound);
  }
  const auto pieces = requests[0].cut->pieces();
  const auto each = [&](double time) { return time / static_cast<double>(pieces); };
  return {pieces, under_way.size(), each(cutting), each(planning)};
}

std::string judged(double value, double target) {
  return fmt::format("{:.2f}{}", value, value > target ? '!' : ' ');
}

void report() {
  constexpr auto kRow = "{:<14}{:>8}{:>8}{:>8}{:>10}{:>11}{:>11}\n";
  fmt::print(kRow, "µs a piece", "devices", "pieces", "steps", "cutting", "planning ", "÷ at 16 ");
  fmt::print(kRow, "target", "", "", "", "", judged(kTarget, kTarget), judged(kGrowthTarget, kGrowthTarget));
  for (const bool is_square : {false, true}) {
    const auto kernel = testing::compile(is_square ? kSquare : kLine);
    double first = 0;
    for (const auto size : kSizes) {
      const auto [pieces, steps, cutting, planning] = measure(kernel, is_square, size);
      if (first == 0) first = planning;
      fmt::print(kRow, is_square ? "2-D stencil" : "1-D stencil", size.workers, pieces, steps,
                 fmt::format("{:.1f}", cutting), judged(planning, kTarget),
                 judged(planning / first, kGrowthTarget));
      static_cast<void>(std::fflush(stdout));
    }
  }
}

}  // namespace
}  // namespace outspan::bench

int main() try {
  outspan::bench::report();
  return 0;
} catch (const std::exception& error) {
  static_cast<void>(std::fprintf(stderr, "%s\n", error.what()));
  return 1;
}

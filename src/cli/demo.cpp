// Heat spreads on a plate whose arrays are eight times a device's memory.
#include <fmt/format.h>

#include <chrono>
#include <cmath>
#include <outspan/outspan.hpp>

#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/picture.hpp"

namespace outspan::cli {
namespace {

using Plate = std::vector<float>;
using Clock = std::chrono::steady_clock;

constexpr std::string_view kSource = R"(
__global__ void heat(float *next, const float *now, int width, int height, float rate) {
  int x = blockIdx.x * blockDim.x + threadIdx.x;
  int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  float west = now[y * width + max(x - 1, 0)], east = now[y * width + min(x + 1, width - 1)];
  float north = now[max(y - 1, 0) * width + x], south = now[min(y + 1, height - 1) * width + x];
  float here = now[y * width + x];
  next[y * width + x] = here + rate * (west + east + north + south - 4 * here);
}
)";
constexpr float kRate = 0.24F, kTolerance = 1e-5F;

/// Hot spots along a sunflower's spiral, growing outwards.
Plate hot_spots(int side) {
  constexpr int kSpots = 240;
  constexpr double kGoldenAngle = 2.39996323;
  Plate plate(static_cast<std::size_t>(side) * side);
  for (int spot = 1; spot <= kSpots; ++spot) {
    const double reach = std::sqrt(static_cast<double>(spot) / kSpots);
    const auto x = static_cast<int>(side * (0.5 + 0.46 * reach * std::cos(spot * kGoldenAngle)));
    const auto y = static_cast<int>(side * (0.5 + 0.46 * reach * std::sin(spot * kGoldenAngle)));
    const auto radius = static_cast<int>(side * (0.004 + 0.011 * reach));
    for (int dy = -radius; dy <= radius; ++dy) {
      for (int dx = -radius; dx <= radius; ++dx) {
        if (dx * dx + dy * dy <= radius * radius) plate[static_cast<std::size_t>(y + dy) * side + x + dx] = 1;
      }
    }
  }
  return plate;
}

/// The same physics with no Outspan in it: each cell keeps part of its heat, and gets some of its
/// neighbours'.
Plate expected_after(Plate now, std::size_t side, int steps) {
  Plate next(now.size());
  for (int step = 0; step < steps; ++step, now.swap(next)) {
    for (std::size_t y = 0; y < side; ++y) {
      const float *row = &now[y * side], *above = y == 0 ? row : row - side,
                  *below = y + 1 == side ? row : row + side;
      const auto update = [&](std::size_t x, std::size_t left, std::size_t right) {
        const float cell = (1 - 4 * kRate) * row[x] + kRate * (above[x] + below[x] + row[left] + row[right]);
        next[y * side + x] =
            cell < 1e-20F ? 0 : cell;  // Subnormal numbers are slow, and far below the tolerance.
      };
      update(0, 0, 1);
      for (std::size_t x = 1; x + 1 < side; ++x) update(x, x - 1, x + 1);
      update(side - 1, side - 2, side - 1);
    }
  }
  return now;
}

}  // namespace

int demo(const DemoRequest& request) {
  const auto& [side, steps, picture] = request;
  const auto start = hot_spots(side);
  const auto data_bytes = 2 * start.size() * sizeof(float), cap = data_bytes / 8;
  fmt::print("Heat spreads on a {0} x {0} plate for {1} steps, with this kernel as it is:\n{2}\n", side,
             steps, kSource);
  fmt::print("Its arrays take {}. Each of two workers has a device of {}.\n\n", format_bytes(data_bytes),
             format_bytes(cap));

  const auto context = connect({{"workers", "2"}, {"device_memory", std::to_string(cap)}});
  const auto step =
      context.buildkernel(std::string(kSource), "heat")({(side + 31) / 32, (side + 7) / 8}, {32, 8});
  auto now = context.array(start), next = context.zeros<float>({start.size()});
  fmt::print("{}\n\n", step.explain(next, now, side, side, kRate).table);
  static_cast<void>(std::fflush(stdout));

  const auto began = Clock::now();
  for (int i = 0; i < steps; ++i, std::swap(now, next)) step(next, now, side, side, kRate);
  const auto result = now.read<float>();
  fmt::print("{} launches ran as {} pieces in {:.1f} s.\n", context.counter("launches"),
             context.counter("pieces"), std::chrono::duration<double>(Clock::now() - began).count());
  for (const auto& [words, counter] : {std::pair{"to the devices", "bytes_to_device"},
                                       {"from the devices", "bytes_from_device"},
                                       {"between the workers", "bytes_between_workers"}}) {
    fmt::print("  bytes moved {:<20}{:>11}\n", words, format_bytes(context.counter(counter)));
  }
  context.close();

  const auto expected = expected_after(start, static_cast<std::size_t>(side), steps);
  float worst = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const float difference = std::abs(result[i] - expected[i]);
    worst = std::max(worst, std::isnan(difference) ? INFINITY : difference);
  }
  // Rounding errors add up like a random walk.
  const bool is_right = worst <= kTolerance * std::sqrt(static_cast<float>(steps));
  fmt::print("\nThe result is {}: it differs from a plain C++ loop's by at most {:.1e}.\n",
             is_right ? "correct" : "WRONG", worst);
  write_heat_picture(picture, {&start, &result}, side);
  fmt::print("{} shows the plate before and after.\n", picture);
  return is_right ? 0 : 1;
}

}  // namespace outspan::cli

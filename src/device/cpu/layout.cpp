#include "device/cpu/layout.hpp"

#include <algorithm>
#include <bit>

#include "ptx/fold.hpp"

namespace outspan::cpu {
namespace {

using ptx::kWarpSize;

constexpr unsigned kNarrowestRow = 8;

}  // namespace

Layout Layout::in_warps(const Dim3& block, bool keeps_warps) {
  if (block[1] * block[2] == 1) return {.block = block, .width = kWarpSize};
  const unsigned width = std::clamp(std::bit_ceil(block[0]), kNarrowestRow, kWarpSize);
  if (block[0] % width != 0 && (keeps_warps || block[0] <= kNarrowestRow / 2))
    return {.block = block, .width = kWarpSize, .is_packed = true};
  return {.block = block, .width = width, .rows = kWarpSize / width};
}

std::optional<Layout> Layout::paired() const {
  if (is_packed || block[0] % width != 0) return std::nullopt;
  if (block[0] % kMostLanes == 0) return Layout{.block = block, .width = kMostLanes};
  if (block_rows() % (2 * rows) != 0) return std::nullopt;
  return Layout{.block = block, .width = width, .rows = 2 * rows};
}

unsigned Layout::groups(std::uint32_t blocks) const {
  return bands() * (is_flat ? static_cast<unsigned>(divide_up(std::uint64_t{blocks} * block[0], width))
                            : blocks * groups_per_band());
}

unsigned Layout::bands() const {
  return static_cast<unsigned>(is_packed ? divide_up(volume(block), width) : divide_up(block_rows(), rows));
}

unsigned Layout::groups_per_band() const {
  return is_packed ? 1 : static_cast<unsigned>(divide_up(block[0], width));
}

Mask Layout::last_band_mask() const {
  const auto threads = is_packed ? static_cast<unsigned>(volume(block)) : block_rows() * width;
  return ptx::all_ones(threads - (bands() - 1) * lanes());
}

Mask Layout::last_group_mask() const {
  if (is_packed) return all_lanes();
  const auto one_row = ptx::all_ones(block[0] - (groups_per_band() - 1) * width);
  Mask mask = 0;
  for (unsigned row = 0; row < rows; ++row) mask |= one_row << (row * width);
  return mask;
}

Specialisation Specialisation::of(const Launch& launch) {
  Specialisation narrow{launch.block, true};
  return {launch.block, launch.grid[0] - 1 <= narrow.last_block_x(),
          std::uint64_t{launch.grid[0]} * launch.block[0] >= kWarpSize};
}

std::uint32_t Specialisation::last_block_x() const {
  constexpr std::uint32_t kLargestInt = 0x7fffffff;
  // The margin is for the lanes that pad a block's last group.
  return has_narrow_grid ? (kLargestInt - kMostLanes) / block[0] - 1 : kLargestInt - 1;
}

}  // namespace outspan::cpu

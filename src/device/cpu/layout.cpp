#include "device/cpu/layout.hpp"

#include <algorithm>
#include <bit>

#include "ptx/fold.hpp"
#include "ptx/loops.hpp"

namespace outspan::cpu {
namespace {

using ptx::kWarpSize;
using ptx::Op;

constexpr unsigned kNarrowestRow = 8;

bool depends_on_warps(const ptx::Program& program) {
  return std::ranges::any_of(program.values, [](const ptx::Value& value) {
    return value.op == Op::Shuffle || value.op == Op::Ballot || value.op == Op::WarpBarrier ||
           (value.op == Op::Special && value.immediate == raw(ptx::Special::Lane));
  });
}

/// Old code steps a warp through volatile shared memory and counts on its lanes moving together.
bool may_assume_lockstep(const ptx::Program& program) {
  return std::ranges::any_of(program.sites, [](const ptx::Site& site) {
    return site.is_volatile && (site.space == ptx::Space::Shared || site.space == ptx::Space::Unknown);
  });
}

}  // namespace

Layout Layout::choose(const ptx::Program& program, const Dim3& block) {
  const bool waits =
      std::ranges::any_of(program.loops, [&](const auto& loop) { return is_waiting(program, loop); });
  // A lane that takes a lock must run on while its neighbours wait for it, so such threads run singly.
  if (!depends_on_warps(program) && (waits || volume(block) == 1)) return {.block = block};

  const bool is_one_row = block[1] * block[2] == 1;
  const unsigned width =
      is_one_row ? kWarpSize : std::clamp(std::bit_ceil(block[0]), kNarrowestRow, kWarpSize);
  const bool keeps_warps = is_one_row || block[0] % width == 0;
  if (!keeps_warps &&
      (block[0] <= kNarrowestRow / 2 || depends_on_warps(program) || may_assume_lockstep(program)))
    return {.block = block, .width = kWarpSize, .is_packed = true};
  // Each barrier costs a visit to every group, and rows share what they load, so two warps run as one.
  const bool pairs_warps = program.uses(Op::Barrier) && !depends_on_warps(program) && keeps_warps &&
                           volume(block) % kMostLanes == 0;
  if (pairs_warps && block[0] % kMostLanes == 0) return {.block = block, .width = kMostLanes};
  const bool pairs_rows = pairs_warps && block[1] * block[2] % (kMostLanes / width) == 0;
  return {.block = block, .width = width, .rows = (pairs_rows ? kMostLanes : kWarpSize) / width};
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
  return {launch.block, launch.grid[0] - 1 <= narrow.last_block_x()};
}

std::uint32_t Specialisation::last_block_x() const {
  constexpr std::uint32_t kLargestInt = 0x7fffffff;
  // The margin is for the lanes that pad a block's last group.
  return has_narrow_grid ? (kLargestInt - kMostLanes) / block[0] - 1 : kLargestInt - 1;
}

}  // namespace outspan::cpu

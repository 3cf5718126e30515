#pragma once
#include "base/launch.hpp"
#include "ptx/program.hpp"

namespace outspan::cpu {

/// A bit for each lane of a group.
using Mask = std::uint64_t;
inline constexpr unsigned kMostLanes = 64;

/// How a block's threads are packed into groups, each of which runs as the lanes of one vector.
///
/// A group is `rows` rows of `width` neighbours in x, so that addresses step evenly along a row. A band is
/// the groups that share their rows. Lanes beyond the block's edge are masked off.
struct Layout {
  Dim3 block{1, 1, 1};
  unsigned width = 1, rows = 1;
  /// Groups are the block's warps although its rows do not fill them evenly, so thread ids follow no pattern.
  bool is_packed = false;
  /// A band runs on through all the blocks of its gang: see ignores_blocks_in_x.
  bool is_flat = false;

  /// Groups of 32. With `keeps_warps` they are the block's warps.
  static Layout in_warps(const Dim3& block, bool keeps_warps);
  /// Two of these warps in each group, if the block divides so.
  std::optional<Layout> paired() const;

  unsigned lanes() const { return width * rows; }
  Mask all_lanes() const { return ~Mask{0} >> (kMostLanes - lanes()); }
  unsigned block_rows() const { return block[1] * block[2]; }
  unsigned bands() const;
  unsigned groups_per_band() const;
  /// In a gang of this many blocks.
  unsigned groups(std::uint32_t blocks) const;
  /// The lanes that hold threads in the last band, and in the last group of each band.
  Mask last_band_mask() const;
  Mask last_group_mask() const;
};

/// What machine code is specialised on.
struct Specialisation {
  Dim3 block{1, 1, 1};
  bool has_narrow_grid = false;  ///< Every thread's x index in the grid fits an int.
  bool has_long_rows = false;    ///< The grid's threads fill a group along x.
  auto operator<=>(const Specialisation&) const = default;

  static Specialisation of(const Launch& launch);
  /// No block's x index is larger.
  std::uint32_t last_block_x() const;
};

}  // namespace outspan::cpu

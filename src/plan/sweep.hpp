#pragma once
#include "footprint/footprints.hpp"
#include "plan/cut_limits.hpp"

namespace outspan {

/// The pool space that a slice of this shape takes.
constexpr std::uint64_t slice_bytes(const Strip& shape) {
  return round_up(static_cast<std::uint64_t>(shape.begin) % kSliceAlignment + Packing::bytes_of(shape),
                  kSliceAlignment);
}
std::uint64_t space_of(const Footprint& footprint, const CutLimits& limits = {});

/// What it costs to move a footprint to a device and back, in bytes of a plain copy.
double traffic_of(const Footprint& footprint, const CutLimits& limits);

Piece with_extent(Piece piece, std::size_t axis, Extent extent);
/// At most `count` of them, and none is empty.
std::vector<Piece> even_parts(const Piece& piece, std::size_t axis, std::uint64_t count);

/// How to go through a piece that is too large: it is cut into even boxes, and each box into slabs along one
/// axis. What all of a box's slabs touch stays on the device.
struct Sweep {
  std::array<std::uint64_t, 4> boxes{1, 1, 1, 1};  ///< Along each axis.
  std::size_t axis = 0;
  std::uint64_t length = 1;  ///< About that of a slab.
  std::uint64_t kept = 0;    ///< The space of what stays.
  std::uint64_t budget = 0;  ///< The space that a slab should take at most, with that.
  bool fits = false;         ///< Whether the thinnest slab does.
  double cost = 0;           ///< If it fits, the traffic of all slabs. Otherwise the space of the thinnest.
};

/// The sweep that seems to move least, judged by samples. Nothing for a single trip of a single block.
/// If the piece is all that a device does, the slabs are sized for a wavefront if the limits ask, and
/// otherwise so that the next launch finds the device nearly full.
std::optional<Sweep> best_sweep(const Footprints& footprints, const CutLimits& limits, const Piece& piece,
                                bool is_share);

}  // namespace outspan

#pragma once
#include <functional>

#include "footprint/footprints.hpp"
#include "plan/cluster.hpp"

namespace outspan {

/// A launch, cut into pieces.
struct Cut {
  struct Part {
    Piece piece;
    Footprint footprint;
  };
  /// What one worker does, in order.
  struct Share {
    std::vector<Part> parts;
    std::map<ArrayId, ArrayFootprint> total;
  };

  std::vector<Share> shares;
  std::vector<ArrayArgument> outputs;
  std::string reason;  ///< Why it cannot be split; empty if it can.
  /// If the pieces cannot be made to fit: the bytes that one of them needs. The launch is then left whole.
  std::optional<std::uint64_t> shortfall;

  std::size_t pieces() const;
};

struct CutLimits {
  std::size_t workers = 1;
  std::uint64_t device_bytes = kUnlimited;
};

/// A launch that touches this much is worth spreading over the workers even if it fits one device.
inline constexpr std::uint64_t kWorthSpreading = 32 << 20;

/// The pool space that a slice of these bytes takes.
constexpr std::uint64_t slice_bytes(ByteRange range) {
  return round_up(range.end, kSliceAlignment) - range.begin / kSliceAlignment * kSliceAlignment;
}

/// `check_in` is called now and then, and may throw to abandon the work.
Cut cut_launch(
    const Footprints& footprints, const CutLimits& limits, const std::function<void()>& check_in = [] {});

}  // namespace outspan

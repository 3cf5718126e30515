#pragma once
#include <functional>

#include "footprint/footprints.hpp"
#include "plan/cluster.hpp"
#include "ptx/variant.hpp"

namespace outspan {

/// A launch, cut into pieces.
struct Cut {
  struct Part {
    Piece piece;
    Footprint footprint;
  };
  /// What one device does, in order.
  struct Share {
    std::vector<Part> parts;
    std::map<ArrayId, ArrayFootprint> total;
  };

  std::vector<Share> shares;
  std::vector<ArrayArgument> outputs;
  std::string reason;  ///< Why it cannot be split; empty if it can.
  /// If the pieces cannot be made to fit: the bytes that one of them needs. The launch is then left whole.
  std::optional<std::uint64_t> shortfall;
  ptx::Variant variant;  ///< If there is a GPU.

  std::size_t pieces() const;
};

struct CutLimits {
  std::size_t workers = 1;  ///< How many share a large launch that fits; `devices` share one that does not.
  std::uint64_t device_bytes = kUnlimited;  ///< The least capacity of any device.
  std::size_t devices = workers;
  std::uint64_t resident_threads = 0;  ///< The most that it takes to fill a GPU; 0 if there is none.
  std::uint32_t most_shared_bytes = kMostSharedBytes;
  /// Whether some device may run what does not fit on host memory, as the user has not capped it.
  bool may_use_host = false;

  bool has_gpu() const { return resident_threads > 0; }
  bool operator==(const CutLimits&) const = default;
};

/// A launch that touches this much is worth spreading over the workers even if it fits one device.
inline constexpr std::uint64_t kWorthSpreading = 32 << 20;

/// The pool space that a slice of these bytes takes.
constexpr std::uint64_t slice_bytes(ByteRange range) {
  return round_up(range.end, kSliceAlignment) - range.begin / kSliceAlignment * kSliceAlignment;
}

/// `check_in` is called now and then, and may throw to abandon the work. With a GPU, the footprints must
/// prove safety.
Cut cut_launch(
    const Footprints& footprints, const CutLimits& limits, const std::function<void()>& check_in = [] {});

/// Whether `candidate`, a cut of the same launch by other code, is spread as widely as `incumbent`, moves
/// hardly more bytes in hardly more pieces, and guards at most twice as large a part of its accesses.
bool is_as_good(const Cut& candidate, const Cut& incumbent);

/// For a kernel of which nothing is known: one piece that reads and writes all of each argument.
Cut leave_whole(const Launch& launch, const CutLimits& limits, std::string reason);

}  // namespace outspan

#pragma once
#include <functional>

#include "plan/sweep.hpp"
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
    /// It does these on copies of their arrays that start out neutral, and then combines them with the
    /// arrays.
    std::vector<Reduction> private_copies;
    bool is_reversible = true;  ///< No part depends on another, so the last may as well be first.
  };
  /// An array that the launch needs for itself.
  struct Scratch {
    ArrayId stands_for{};              ///< kCarriedState, or the array of which it is a private copy.
    std::optional<std::size_t> share;  ///< The only one that uses it.
    std::uint64_t bytes = 0;

    bool operator==(const Scratch&) const = default;
  };

  std::vector<Share> shares;
  std::vector<ArrayArgument> outputs;
  Hindrance reason;  ///< Why it cannot be split, if it cannot.
  /// If the pieces cannot be made to fit: the bytes that one of them needs. The launch is then left whole.
  std::optional<std::uint64_t> shortfall;
  bool is_for_disk = false;  ///< See CutLimits.
  WeightsPtr weights;        ///< Those that it was cut for.
  bool needs_pool = false;   ///< Even a device that works on host memory must use its pool.
  ptx::Variant variant;      ///< For all pieces together.
  Footprints::Carried carried;
  std::vector<Reduction> reductions;
  std::vector<std::uint32_t> indirect_parameters;
  std::vector<Scratch> scratch;

  std::size_t pieces() const;
  bool carries_state() const;
};

/// The loads that are worth summarising before a launch is cut, given its footprints without summaries.
struct WantedIndices {
  Footprints::IndexLoads loads;
  bool are_needed = false;  ///< Otherwise it runs whole anyway, and they only tell whether it could be split.
};
WantedIndices wanted_indices(const Footprints& footprints, const CutLimits& limits);

/// `check_in` is called now and then, and may throw to abandon the work. With a GPU, the footprints must
/// prove safety.
Cut cut_launch(
    const Footprints& footprints, const CutLimits& limits, const std::function<void()>& check_in = [] {});

/// Whether `candidate`, a cut of the same launch by other code, is spread as widely as `incumbent`, moves
/// hardly more bytes in hardly more pieces, and guards at most twice as large a part of its accesses.
bool is_as_good(const Cut& candidate, const Cut& incumbent);

/// For a kernel of which nothing is known: one piece that reads and writes all of each argument.
Cut leave_whole(const Launch& launch, const CutLimits& limits, Hindrance reason);

}  // namespace outspan

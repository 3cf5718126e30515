#pragma once
#include <cstdint>
#include <limits>
#include <map>
#include <vector>

namespace outspan {

/// What a policy chooses: a WorkerId or a DeviceId, as a number.
using Place = std::int64_t;
inline constexpr Place kHost = -1;

/// One of GrOUT's or GrCUDA's ways to place whole launches, as docs/moving-from-grout.md describes them.
struct PolicySettings {
  enum class Rule : std::uint8_t {
    Auto,  ///< None of theirs: the planner's own choice, which also spreads large launches.
    Current,
    RoundRobin,
    Steps,
    FewestStreams,
    LargestShare,
    FastestLink,
    SlowestLink
  };
  /// Where a launch goes that depends on pending ones. Only among devices.
  enum class Parents : std::uint8_t { First, FirstUnclaimed, AmongUnclaimed, Early };

  Rule rule = Rule::Auto;
  bool is_among_devices = false;  ///< GrCUDA's way. GrOUT's is among workers.
  Parents parents = Parents::First;
  std::vector<std::uint64_t> steps{1, 2, 3};  ///< The lengths of the runs, none of them 0.
  double threshold = 0.9;                     ///< A place counts if it holds more than this share.
  std::map<std::pair<Place, Place>, double> bandwidths;
  std::size_t most_devices = std::numeric_limits<std::size_t>::max();  ///< The first so many are used.
};

}  // namespace outspan

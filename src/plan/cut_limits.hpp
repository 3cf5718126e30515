#pragma once
#include "plan/cluster.hpp"

namespace outspan {

/// What a launch is cut for.
struct CutLimits {
  std::size_t workers = 1;  ///< How many share a large launch that fits; `devices` share one that does not.
  std::uint64_t device_bytes = kUnlimited;  ///< The least capacity of any device.
  std::size_t devices = workers;
  std::uint64_t resident_threads = 0;  ///< The most that it takes to fill a GPU; 0 if there is none.
  std::uint32_t processors = 1;        ///< The most that any device has.
  std::uint32_t most_shared_bytes = kMostSharedBytes;
  /// Whether some device may run what does not fit on host memory, as the user has not capped it.
  bool may_use_host = false;
  bool is_for_wavefront = false;  ///< A device should have room for a piece of each of a dozen launches.

  bool has_gpu() const { return resident_threads > 0; }
  bool operator==(const CutLimits&) const = default;
};

/// How many pieces a device works on at once. One is staged while another runs, and a GPU also copies both
/// ways at once.
inline constexpr std::uint64_t kCpuDepth = 2, kGpuDepth = 4;

/// A launch that touches this much is worth spreading over the workers even if it fits one device.
inline constexpr std::uint64_t kWorthSpreading = 32 << 20;

}  // namespace outspan

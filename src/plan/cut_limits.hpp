#pragma once
#include <memory>

#include "plan/cluster.hpp"

namespace outspan {

/// The part of a launch that each device gets when all share it.
struct Weights {
  std::vector<double> parts;  ///< They add up to 1.
  std::uint64_t serial = 0;   ///< No others of the context have it.
};
using WeightsPtr = std::shared_ptr<const Weights>;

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
  std::uint64_t host_bytes = kUnlimited;  ///< The least host memory of any worker.
  bool works_on_host = false;             ///< Whether some device has no pool.
  /// The launch exceeds host memory, so the rows of its strips move a page at a time, to and from a disk.
  bool is_for_disk = false;
  WeightsPtr weights;  ///< Null for even shares.

  /// Whether pieces must fit host memory, where they take whole pages.
  bool counts_pages() const { return is_for_disk && works_on_host; }
  bool has_gpu() const { return resident_threads > 0; }
  bool operator==(const CutLimits&) const = default;
};

/// How many pieces a device works on at once. One is staged while another runs, and a GPU also copies both
/// ways at once.
inline constexpr std::uint64_t kCpuDepth = 2, kGpuDepth = 4;
/// Beside the piece that runs in host memory, several are being written to the disk and read from it.
inline constexpr std::uint64_t kDiskDepth = 8;

/// What pieces may take of host memory. The rest is for rounding to huge pages.
constexpr std::uint64_t room_for_pieces(std::uint64_t host_bytes) { return host_bytes - host_bytes / 8; }

/// A launch that touches this much is worth spreading over the workers even if it fits one device.
inline constexpr std::uint64_t kWorthSpreading = 32 << 20;

}  // namespace outspan

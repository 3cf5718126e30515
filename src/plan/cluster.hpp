#pragma once
#include <limits>
#include <string>

#include "base/ids.hpp"

namespace outspan {

/// Stands for the controller wherever a process is named.
inline constexpr auto kController = static_cast<WorkerId>(std::numeric_limits<std::uint32_t>::max());
inline constexpr std::uint64_t kUnlimited = std::numeric_limits<std::uint64_t>::max();
/// A slice of an array keeps its offset modulo this in a device's pool.
inline constexpr std::uint64_t kSliceAlignment = 64;

struct WorkerInfo {
  std::string address;
  /// The size of its device's pool. Without a limit there is no pool: the device works on host memory.
  std::uint64_t device_bytes = kUnlimited;
  std::uint64_t host_bytes = kUnlimited;
  /// Started by the controller, whose memory it can map.
  bool is_local = true;
};

/// What the planner plans for.
struct Cluster {
  IdVector<WorkerId, WorkerInfo> workers;
  std::uint64_t controller_bytes = kUnlimited;
  /// For the controller and its local workers together.
  std::uint64_t machine_bytes = kUnlimited;
  /// Fills new slices with rubbish, so that a byte that should have been staged cannot be right by luck.
  bool poisons_pools = false;

  /// A lone local worker keeps its arrays in the controller's memory, so nothing is copied between them.
  bool shares_memory() const { return workers.size() == 1 && workers.front().is_local; }
};

}  // namespace outspan

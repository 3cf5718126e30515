#pragma once
#include <limits>
#include <string>

#include "base/device_info.hpp"
#include "plan/policy_settings.hpp"

namespace outspan {

/// Stands for the controller wherever a process is named.
inline constexpr auto kController = static_cast<WorkerId>(std::numeric_limits<std::uint32_t>::max());
/// A slice of an array keeps its offset modulo this in a device's pool, so it is aligned as cudaMalloc would
/// have it.
inline constexpr std::uint64_t kSliceAlignment = 256;
/// A device that works on host memory still has a pool of at most this size, for packing strips whose pages
/// would not fit there.
inline constexpr std::uint64_t kSparePoolBytes = 128 << 20;

struct WorkerInfo {
  std::string address;
  std::uint64_t host_bytes = kUnlimited;
  /// Started by the controller, whose memory it can map.
  bool is_local = true;
  DeviceId first_device{}, end_device{};  ///< Set by Cluster::add_worker.
};

/// A device, and where it is.
struct Seat {
  WorkerId worker{};
  std::uint32_t index = 0;  ///< Among the worker's devices.
  DeviceInfo info;
};

/// What a worker's devices may take of its machine's memory.
inline std::uint64_t bytes_in_host_pools(const std::vector<DeviceInfo>& devices) {
  return !devices.front().is_gpu() && devices.front().is_capped ? devices.front().capacity : 0;
}

/// What the planner plans for.
struct Cluster {
  IdVector<WorkerId, WorkerInfo> workers;
  IdVector<DeviceId, Seat> devices;  ///< In the order of their workers; each has at least one.
  std::uint64_t controller_bytes = kUnlimited;
  /// Fills new slices with rubbish, so that a byte that should have been staged cannot be right by luck.
  bool poisons_pools = false;
  PolicySettings policy;
  /// Each step waits for the one before, so that a piece's time has none of its neighbours' staging in it.
  bool is_serial = false;
  bool chains_launches = false;  ///< See Chain.
  bool is_traced = false;        ///< See Step::levels.

  void add_worker(WorkerInfo worker, const std::vector<DeviceInfo>& own) {
    worker.first_device = devices.end_id();
    worker.end_device = static_cast<DeviceId>(devices.size() + own.size());
    const auto id = workers.add(std::move(worker));
    for (std::uint32_t index = 0; index < own.size(); ++index) devices.push_back({id, index, own[index]});
  }

  auto devices_of(WorkerId worker) const {
    return id_range(workers[worker].first_device, workers[worker].end_device);
  }
  std::size_t usable_devices() const { return std::min(devices.size(), policy.most_devices); }

  /// A lone local worker keeps its arrays in the controller's memory, so nothing is copied between them.
  bool shares_memory() const { return workers.size() == 1 && workers.front().is_local; }
  /// The process whose host memory `process` works in.
  WorkerId host_of(WorkerId process) const { return shares_memory() ? kController : process; }
  std::uint64_t host_bytes(WorkerId process) const {
    return host_of(process) == kController ? controller_bytes : workers[process].host_bytes;
  }
};

}  // namespace outspan

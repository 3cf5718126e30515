#pragma once
#include "plan/cutter.hpp"
#include "plan/residency.hpp"

namespace outspan {

/// Knows which workers and devices are in use, and chooses among them by where the bytes are.
/// What needs a worker throws WorkerError once all are lost.
class Placement {
public:
  /// All three must outlive it.
  Placement(const Cluster& cluster, const Residency& residency, const Statistics& statistics);

  const std::vector<DeviceId>& devices() const { return devices_; }
  CutLimits limits() const;
  /// Call when a pool's capacity has changed.
  void choose_devices();
  void lose(WorkerId worker);

  /// One device for each share. The cut was made for the present limits.
  std::vector<DeviceId> for_launch(const Cut& cut) const;
  /// For machine code, which must go `home` if it has run before. Throws CapacityError.
  DeviceId for_binary(const Cut& cut, const std::string& name, std::optional<DeviceId> home) const;
  /// A device that holds most of the source, and has room for all of it twice.
  std::optional<DeviceId> for_copy(ArrayId source, ByteRange range) const;
  /// For work in host memory. Each worker takes what only it has, and the rest is spread as a launch would
  /// be.
  std::map<WorkerId, Region> apportion(ArrayId array, ByteRange range) const;

private:
  using ArrayFootprints = std::map<ArrayId, ArrayFootprint>;

  const std::vector<WorkerId>& workers() const;
  DeviceId best_device(const std::vector<DeviceId>& candidates, const ArrayFootprints& footprints) const;

  const Cluster& cluster_;
  const Residency& residency_;
  const Statistics& statistics_;
  std::vector<WorkerId> living_;
  std::vector<DeviceId> devices_;
};

}  // namespace outspan

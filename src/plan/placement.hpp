#pragma once
#include "plan/balancer.hpp"
#include "plan/cutter.hpp"
#include "plan/policy.hpp"
#include "plan/residency.hpp"

namespace outspan {

/// Knows which workers and devices are in use, and chooses among them by where the bytes are and how fast
/// they are, or by a named policy. What needs a worker throws WorkerError once all are lost.
class Placement {
public:
  /// All three must outlive it.
  Placement(const Cluster& cluster, const Residency& residency, const Statistics& statistics);

  const std::vector<WorkerId>& workers() const;
  /// The same, but there may be none.
  const std::vector<WorkerId>& living() const { return living_; }
  const std::vector<DeviceId>& devices() const { return devices_; }
  CutLimits limits() const;
  /// Call when a pool's capacity has changed.
  void choose_devices();
  void lose(WorkerId worker);
  void revive(WorkerId worker);

  Policy& policy() { return policy_; }
  const Policy& policy() const { return policy_; }
  Balancer& balancer() { return balancer_; }
  const Balancer& balancer() const { return balancer_; }

  struct Seating {
    std::vector<DeviceId> devices;  ///< One for each share.
    std::vector<Policy::Use> uses;
    Policy::Choice choice;
  };
  /// The cut was made for the present limits.
  Seating for_launch(const Launch& launch, const Cut& cut) const;
  /// For machine code, which must go `home` if it has run before. Throws CapacityError.
  Seating for_binary(const Launch& launch, const Cut& cut, const std::string& name,
                     std::optional<DeviceId> home) const;
  /// The launch has been accepted.
  void confirm(const Seating& seating);
  /// A device that holds most of the source, and has room for all of it twice.
  std::optional<DeviceId> for_copy(ArrayId source, ByteRange range) const;
  /// For work in host memory. Each worker takes what only it has, and the rest is spread as a launch would
  /// be.
  std::map<WorkerId, Region> apportion(ArrayId array, ByteRange range) const;

private:
  using ArrayFootprints = std::map<ArrayId, ArrayFootprint>;

  std::uint64_t room_of(DeviceId device) const;
  Place place_of(DeviceId device) const;
  Seating among(std::vector<DeviceId> candidates, const Launch& launch, const Cut& cut) const;
  DeviceId best_device(const std::vector<DeviceId>& candidates, const ArrayFootprints& footprints) const;

  const Cluster& cluster_;
  const Residency& residency_;
  const Statistics& statistics_;
  std::vector<WorkerId> living_;
  std::vector<DeviceId> devices_;
  CutLimits limits_;  // as far as they depend on `devices_`
  Policy policy_;
  Balancer balancer_;
};

}  // namespace outspan

#pragma once
#include <map>
#include <memory>

#include "plan/cut_limits.hpp"
#include "plan/step.hpp"

namespace outspan {

/// Learns how large a share of a spread launch each device should get, from the time that it and its links
/// take over theirs. Shares change only once an imbalance has lasted, and has cost more than moving the bytes
/// would, so a partition stays the same from one iteration to the next.
class Balancer {
public:
  /// It must outlive this.
  explicit Balancer(const Cluster& cluster) : cluster_(cluster) {}

  /// Null while the shares are even.
  const WeightsPtr& weights() const { return weights_; }
  /// Forgets all that it has measured. Launches are spread over `devices` from now on.
  void restart(std::vector<DeviceId> devices);

  /// Has the steps of a launch timed. It was cut for the present weights, with a share for each device.
  void watch(Steps& steps, std::uint64_t bytes);
  /// `ended` is on the executor's clock. Both count nanoseconds.
  void measure(const Step& step, std::int64_t duration, std::int64_t ended);
  /// For any step. It may change the weights.
  void finish(StepId step);
  /// The launches that are being timed.
  std::size_t watched() const { return launches_.size(); }

private:
  struct Launch {
    StepId first{};
    std::uint64_t bytes = 0;
    std::vector<double> seconds;  ///< For which each device or its links were busy.
  };
  void end_period();

  const Cluster& cluster_;
  std::vector<DeviceId> devices_;
  WeightsPtr weights_;
  std::uint64_t serial_ = 0;
  std::map<StepId, Launch> launches_;  // by their conclusions
  IdVector<DeviceId, std::int64_t> busy_until_;
  Launch period_;
  std::size_t launches_in_period_ = 0, unbalanced_periods_ = 0;
  DeviceId slowest_{};
  double lost_seconds_ = 0, link_bytes_ = 0, link_seconds_ = 0;
};

}  // namespace outspan

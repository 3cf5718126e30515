#include "plan/balancer.hpp"

#include <numeric>

namespace outspan {
namespace {

/// A period is long enough to average out a busy machine's noise.
constexpr double kLeastPeriodSeconds = 0.2;
constexpr std::size_t kLeastLaunchesInPeriod = 2, kLeastUnbalancedPeriods = 2;
/// The slowest share must take this much longer than all would if they were balanced.
constexpr double kLeastImbalance = 1.25;
/// Of the largest. A device keeps enough work to show when it has become faster.
constexpr double kLeastWeight = 1.0 / 32;
/// Bytes a second, until a transfer has been timed.
constexpr double kAssumedLinkSpeed = 1e9;

}  // namespace

void Balancer::restart(std::vector<DeviceId> devices) {
  devices_ = std::move(devices);
  weights_ = nullptr;
  launches_.clear();
  busy_until_.resize(cluster_.devices.size());
  period_ = {.seconds = std::vector<double>(cluster_.devices.size())};
  launches_in_period_ = unbalanced_periods_ = 0;
  lost_seconds_ = 0;
}

void Balancer::watch(Steps& steps, std::uint64_t bytes) {
  for (auto& step : steps) step.is_timed = step.executor != kController;
  launches_[steps.back().id] = {steps.front().id, bytes, std::vector<double>(cluster_.devices.size())};
}

void Balancer::measure(const Step& step, std::int64_t duration, std::int64_t ended) {
  const auto launch = launches_.lower_bound(step.id);
  if (launch == launches_.end() || step.id < launch->second.first) return;
  // Steps overlap, and are reported as they end.
  const auto charge = [&](DeviceId device) {
    const auto begin = std::max(ended - duration, busy_until_[device]);
    busy_until_[device] = std::max(ended, begin);
    launch->second.seconds[raw(device)] += 1e-9 * static_cast<double>(busy_until_[device] - begin);
  };
  const auto own = cluster_.devices_of(step.executor);
  const auto charge_all = [&] { std::ranges::for_each(own, charge); };
  std::visit(
      Overloaded{[&](const step::Run& order) { charge(own[order.device]); },
                 [&](const step::Upload& order) { charge(own[order.to.device]); },
                 [&](const step::Download& order) { charge(own[order.from.device]); },
                 [&](const step::Fetch& order) {
                   charge_all();
                   const auto bytes = Region::of(order.part.strips).bytes();
                   if (bytes < kWorthSpreading / 32) return;  // It shows latency, not speed.
                   link_bytes_ += static_cast<double>(bytes);
                   link_seconds_ += 1e-9 * static_cast<double>(duration);
                 },
                 [&](const step::ReadFile&) { charge_all(); }, [&](const step::Restore&) { charge_all(); },
                 [&](const step::Evict&) { charge_all(); }, [](const auto&) {}},
      step.action);
}

void Balancer::finish(StepId step) {
  const auto launch = launches_.extract(step);
  if (!launch) return;
  std::ranges::transform(period_.seconds, launch.mapped().seconds, period_.seconds.begin(), std::plus());
  period_.bytes = std::max(period_.bytes, launch.mapped().bytes);
  if (++launches_in_period_ < kLeastLaunchesInPeriod ||
      std::ranges::max(period_.seconds) < kLeastPeriodSeconds)
    return;
  end_period();
}

void Balancer::end_period() {
  const auto period = std::exchange(period_, {.seconds = std::vector<double>(cluster_.devices.size())});
  launches_in_period_ = 0;
  const auto seconds = [&](DeviceId device) { return std::max(period.seconds[raw(device)], 1e-6); };
  const auto count = devices_.size();
  const auto old = weights_ ? weights_->parts : std::vector(count, 1.0 / static_cast<double>(count));
  std::vector<double> parts(count);
  for (std::size_t i = 0; i < count; ++i) parts[i] = old[i] / seconds(devices_[i]);
  const auto least = std::ranges::max(parts) * kLeastWeight;
  for (auto& part : parts) part = std::max(part, least);
  const auto all = std::reduce(parts.begin(), parts.end());
  double balanced = 0, moved = 0, shift = 0;
  for (std::size_t i = 0; i < count; ++i) {
    parts[i] /= all;
    balanced = std::max(balanced, seconds(devices_[i]) * parts[i] / old[i]);
    shift += parts[i] - old[i];
    moved += std::abs(shift);
  }

  const auto slowest = std::ranges::max(devices_, {}, seconds);
  const bool is_fair = seconds(slowest) < kLeastImbalance * balanced;
  const bool is_same = seconds(std::exchange(slowest_, slowest)) >= kLeastImbalance * balanced;
  if (!is_same) unbalanced_periods_ = 0, lost_seconds_ = 0;
  if (is_fair) return;
  lost_seconds_ += seconds(slowest) - balanced;
  const auto link_speed = link_seconds_ > 0 ? link_bytes_ / link_seconds_ : kAssumedLinkSpeed;
  if (++unbalanced_periods_ < kLeastUnbalancedPeriods ||
      lost_seconds_ < std::min(moved, 1.0) * static_cast<double>(period.bytes) / link_speed)
    return;
  restart(std::move(devices_));
  weights_ = std::make_shared<Weights>(Weights{std::move(parts), ++serial_});
}

}  // namespace outspan

#pragma once
#include "plan/cutter.hpp"
#include "plan/step_list.hpp"

namespace outspan {

/// Interleaves the parts of consecutive launches, so that bytes go through all of them while they are on a
/// device. Parts that touch the same bytes keep their order unless both only read, so the result is that of
/// running the launches one by one.
///
/// Each part has a time from 0 to 1: how far through its share it is, or the time of the latest part that it
/// depends on. So each launch of a stencil trails the one before by a part, and a border that waits for
/// another device's last part comes at the end.
class Wavefront {
public:
  struct Stop {
    std::size_t launch = 0, share = 0;
    const Cut::Part* part = nullptr;
    double time = 0;
  };

  explicit Wavefront(std::uint64_t device_bytes) : device_bytes_(device_bytes) {}

  /// Fails if the bytes in flight would no longer fit a device; nothing more may be added then. The cut has
  /// no private copies, and outlives this. Every launch's shares are on the same devices.
  bool add(const Cut& cut);

  std::size_t launches() const { return launches_; }
  /// Whether the launches have enough bytes in common.
  bool is_worthwhile() const { return distinct_bytes_ < all_bytes_ - all_bytes_ / 8; }
  /// In the order in which to plan them.
  std::vector<Stop> stops() const;

private:
  /// Returns how far it trails its place in its share.
  double schedule(Stop stop, AccessHistory& state);

  std::uint64_t device_bytes_, all_bytes_ = 0, distinct_bytes_ = 0;
  std::size_t launches_ = 0;
  std::vector<Stop> stops_;
  StepSet recorded_;  // In the histories a stop goes by its place in `stops_`.
  std::map<ArrayId, AccessHistory> histories_;
  std::map<ArrayId, Region> touched_;
};

}  // namespace outspan

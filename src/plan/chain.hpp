#pragma once
#include "plan/queued_launch.hpp"

namespace outspan {

/// What an operation does to the arrays, as the program sees it. `writes` is what a failure spoils.
using Effects = std::map<ArrayId, ArrayFootprint>;
using EffectsPtr = std::shared_ptr<const Effects>;

/// Small launches that come again and again, each depending on the one before, as in a time loop. A repeat
/// differs from a launch that was admitted before only in scalars that steer nothing, so it needs no
/// admission, and many are planned, sent and run as one step.
class Chain {
public:
  struct Link {
    Launch launch;
    CutPtr cut;
    EffectsPtr effects;
    std::uint32_t conflicts = 0;    ///< A bit for each link.
    std::uint64_t nanoseconds = 0;  ///< What a call is expected to take.
  };
  /// The repeats that have no steps yet.
  struct Calls {
    Bytes order;       ///< The link of each.
    Bytes parameters;  ///< Of each, end to end.
    std::uint64_t nanoseconds = 0;
  };

  /// How long the calls of one step should take together, so that it ends soon and often.
  static constexpr std::uint64_t kBatchNanoseconds = 2'000'000;

  /// Notes a launch of one piece that has just been planned. The links start afresh unless all lie within
  /// `most_bytes` on one device. No calls may be waiting.
  void add_link(Link link, DeviceId device, std::uint64_t most_bytes);
  void clear() { links_.clear(), hulls_.clear(); }
  /// Returns false, having done nothing, unless it repeats a link and depends on the launch before it.
  bool add_call(const LaunchRequest& request);
  void expect(KernelId kernel, std::uint64_t nanoseconds);

  bool has_calls() const { return !calls_.order.empty(); }
  bool is_full() const;
  Calls take_calls() { return std::exchange(calls_, {}); }
  const std::vector<Link>& links() const { return links_; }
  DeviceId device() const { return device_; }

private:
  std::size_t find(const CutPtr& cut) const;
  /// Returns the bytes that they then span.
  std::uint64_t widen_hulls(const Cut& cut);

  std::vector<Link> links_;
  std::map<ArrayId, ByteRange> hulls_;
  DeviceId device_{};
  std::size_t last_ = 0;
  Calls calls_;
};

}  // namespace outspan

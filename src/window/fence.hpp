#pragma once
#include <set>

#include "wire/channel.hpp"

namespace outspan::window {

/// Keeps lost peers away from this process's memory. Safe to use from any thread.
class Fence {
public:
  static constexpr const char* kReason = "it has been given up as lost";

  /// To be held while memory is read or written for `peer`. Throws ConnectionLost if it has been shut out.
  [[nodiscard]] std::unique_lock<std::mutex> pass(WorkerId peer) {
    std::unique_lock lock(mutex_);
    if (lost_.contains(peer)) throw wire::ConnectionLost(kReason);
    return lock;
  }
  /// Waits for the pass that is being held, if there is one.
  void shut_out(WorkerId peer) {
    const std::scoped_lock lock(mutex_);
    lost_.insert(peer);
  }

private:
  std::mutex mutex_;
  std::set<WorkerId> lost_;
};

}  // namespace outspan::window

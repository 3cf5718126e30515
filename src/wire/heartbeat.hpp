#pragma once
#include <condition_variable>
#include <thread>

#include "wire/channel.hpp"

namespace outspan::wire {

/// A worker counts as lost when it has missed this many, which is a little sooner than its timeout.
inline constexpr unsigned kMostSilentBeats = 8;

constexpr Clock::duration beat_period(Clock::duration timeout) { return timeout / (kMostSilentBeats + 2); }

/// Sends empty messages from a thread of its own, so that no kernel and no driver holds them up.
///
/// It also breaks the connection if the peer's machine has acknowledged nothing for `timeout`. A peer that is
/// only suspended still does.
class Heartbeat {
public:
  /// `flush_later` is rung when the channel has bytes left to send. Both must outlive this.
  Heartbeat(Channel& channel, const Doorbell& flush_later, Clock::duration timeout);

private:
  std::jthread thread_;
};

}  // namespace outspan::wire

#pragma once
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <utility>

namespace outspan::window {

/// Measures how long transfers have made no progress. It must be read several times a second: a longer gap
/// means that this process was itself stopped, as a suspended job is, and is not held against the peer.
class StallClock {
public:
  using Clock = std::chrono::steady_clock;

  void reset() { *this = {}; }
  Clock::duration read() {
    const auto now = Clock::now();
    return stalled_ +=
           std::min<Clock::duration>(now - std::exchange(last_read_, now), std::chrono::seconds(1));
  }

private:
  Clock::time_point last_read_ = Clock::now();
  Clock::duration stalled_{};
};

/// A clause for a transfer's failure.
inline std::string stall_reason(std::chrono::duration<double> patience) {
  return fmt::format("nothing has moved for {:g} s", patience.count());
}

}  // namespace outspan::window

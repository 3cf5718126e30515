#pragma once
#include <span>

#include "plan/queued_launch.hpp"
#include "plan/wavefront.hpp"

namespace outspan {

/// Launches that go through the devices together.
struct Group {
  std::vector<CutPtr> cuts;  ///< Of each launch.
  std::vector<Wavefront::Stop> stops;
};

/// As many from the start of `queue` as can form a wavefront; nothing if the first is better off alone.
std::optional<Group> leading_group(std::span<const QueuedLaunch> queue, std::uint64_t device_bytes);

}  // namespace outspan

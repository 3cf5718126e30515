#pragma once
#include <memory>

#include "plan/cutter.hpp"

namespace outspan {

/// An array that only one launch uses.
struct ScratchArray {
  ArrayId id{};
  std::uint64_t base = 0;
};

using CutPtr = std::shared_ptr<const Cut>;

struct LaunchRequest {
  Launch launch;
  CutPtr cut;                         ///< One with a shortfall runs on host memory.
  std::vector<ScratchArray> scratch;  ///< An unused array for each of Cut::scratch.
  /// Cuts the launch again, for CutLimits::is_for_wavefront. Without it, `cut` has to do.
  std::function<CutPtr()> cut_thinly;
};

/// A launch that can no longer be refused, but has no steps yet.
struct QueuedLaunch : LaunchRequest {
  std::vector<DeviceId> devices;  ///< Of each share.
};

}  // namespace outspan

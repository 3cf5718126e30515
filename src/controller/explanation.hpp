#pragma once
#include "plan/cutter.hpp"
#include "ptx/image.hpp"

namespace outspan {

/// How a launch would run.
struct Explanation {
  std::uint64_t pieces = 0;
  std::string reason;  ///< Why it cannot be split; empty if it can.
  std::string table;
};

Explanation explain_cut(const ptx::Image& image, const Launch& launch, const Cut& cut,
                        const CutLimits& limits);

/// For a cut with a shortfall.
std::string describe_shortfall(const ptx::Image& image, const Cut& cut, const CutLimits& limits);

}  // namespace outspan

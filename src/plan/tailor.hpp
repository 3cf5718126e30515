#pragma once
#include "plan/cutter.hpp"
#include "plan/step.hpp"

namespace outspan {

/// The least that a device's code needs to run every piece of the cut. For GPUs, the footprints must prove
/// safety.
ptx::Variant tailor(const Cut& cut, const Footprints& footprints, bool for_gpus);

/// What is left of that for one piece, which finds its sites' bytes by these bindings.
ptx::Variant variant_for(const Cut& cut, const Cut::Part& part, const std::vector<step::Binding>& sites,
                         bool is_gpu);

}  // namespace outspan

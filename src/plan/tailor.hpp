#pragma once
#include "plan/cutter.hpp"

namespace outspan {

/// The least that a GPU's code needs to run every piece of the cut. The footprints must prove safety.
ptx::Variant tailor(const Cut& cut, const Footprints& footprints);

}  // namespace outspan

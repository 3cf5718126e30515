#pragma once
#include "base/region.hpp"
#include "footprint/system.hpp"

namespace outspan::footprint {

/// Stores of `bytes` bytes each, which are certain to happen unless they leave `view`.
struct Stores {
  Lattice starts;
  Wide bytes = 0;
  ByteRange view;
};

/// Joins interleaved stores, such as those to the fields of a struct, and keeps the rows that have no gaps.
Region overwritten_by(std::vector<Stores> stores);

}  // namespace outspan::footprint

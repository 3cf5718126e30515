#pragma once
#include "footprint/form.hpp"
#include "ptx/program.hpp"

namespace outspan {

/// What is proven of every access that a site makes, whatever the data. False means not proven.
struct Safety {
  bool is_in_bounds = false, is_aligned = false;
};

namespace footprint {

class Semantics;

/// For accesses that start at these offsets.
bool stays_within(const ptx::Site& site, Interval offsets, ByteRange bounds);
/// For accesses that start at `origin` plus any multiple of `unit`.
bool keeps_alignment(const ptx::Site& site, Wide origin, Wide unit);

/// For a site in shared, local, constant or parameter memory, which has `bytes` bytes.
Safety safety_in_space(Semantics& semantics, const ptx::Program& program, const ptx::Site& site,
                       std::uint64_t bytes);

}  // namespace footprint
}  // namespace outspan

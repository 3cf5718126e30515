#pragma once
#include "device/cpu/shapes.hpp"

namespace outspan::cpu {

/// For each value, the one whose slots it uses: itself, or the loop's phi whose next value it is, if that phi
/// is dead by then. A sum that is carried over a pause then takes one place in the frame, and is never
/// copied.
IdVector<ptx::ValueId, ptx::ValueId> find_home_owners(const ptx::Program& program, const Shapes& shapes);

}  // namespace outspan::cpu

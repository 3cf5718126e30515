#pragma once
#include "device/cpu/builder.hpp"
#include "ptx/program.hpp"

namespace outspan::cpu {

/// Emits the pure operation `id` on integer-typed operands, which are all scalars or all vectors.
/// `exchange` points to an Exchange. No input gives poison or a trap, so masked lanes may hold anything.
Ir emit_pure(Builder& ir, const ptx::Program& program, ptx::ValueId id, const std::vector<Ir>& operands,
             Ir exchange);

}  // namespace outspan::cpu

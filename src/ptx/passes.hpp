#pragma once
#include "ptx/draft.hpp"

/// The stages of build_program, in order.
namespace outspan::ptx {

/// Inlines every call and expresses each instruction in the operations of Op. With `adds_natives`, most
/// instructions are also kept as written, and it is their results that later ones use.
Draft lower(const Module& module, const std::string& entry, bool adds_natives = false);

/// Gives the control flow the shape that Block and Loop describe, and drops unreachable blocks.
void structure(Draft& draft);

/// Numbers the blocks again after some were added, all of which can be reached. They must have the shape that
/// Loop describes, and phis in the order of their `predecessors`. `simplify` must follow.
void rearrange(Program& program);

/// Connects each read of a register to its writes.
Program resolve_registers(Draft draft);

/// Folds constants, drops what has no effect, and numbers the values so that only a phi's operands
/// can come after their user.
void simplify(Program& program);

/// Joins each sum with a product that nothing else uses, so that it is rounded once, as a GPU's assembler
/// does. `simplify` must follow.
void fuse_products(Program& program);

/// Finds the argument or space behind each generic address.
void trace_origins(Program& program, const std::vector<bool>& is_pointer);

}  // namespace outspan::ptx

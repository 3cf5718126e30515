#pragma once
#include "ptx/module.hpp"

namespace outspan::ptx {

/// Spells two things with plainer instructions, for every device alike, so that no later stage meets a value
/// of more than 64 bits or an instruction with two addresses:
/// - a register of 128 bits becomes two, unless it is accessed atomically;
/// - `cp.async` becomes a load and a store, so there is never a copy to wait for.
/// What is malformed stays as it is, for the lowering to refuse.
void expand_instructions(Function& function);

}  // namespace outspan::ptx

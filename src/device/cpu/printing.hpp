#pragma once
#include "device/cpu/values.hpp"

namespace outspan::cpu {

/// Emits an Op::Print for the lanes of `mask`, as a call of the runtime.
void emit_print(Builder& ir, Values& values, const GroupContext& context, const ptx::Program& program,
                ptx::ValueId print, Ir mask);

}  // namespace outspan::cpu

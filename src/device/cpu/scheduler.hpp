#pragma once
#include "device/cpu/builder.hpp"
#include "device/cpu/schedule.hpp"

namespace outspan::cpu {

/// Emits the KernelFunction `name`, which makes passes over the groups of a gang until all have ended.
Schedule emit_kernel(Builder& ir, const char* name, const ptx::Program& program,
                     const Specialisation& specialisation);

}  // namespace outspan::cpu

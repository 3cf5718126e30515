#pragma once
#include "device/cpu/number.hpp"
#include "ptx/program.hpp"

namespace outspan::cpu {

/// An operation whose format is half or bfloat16. Operands and result are integers.
Number emit_narrow(const ptx::Value& value, std::vector<Number> operands);

}  // namespace outspan::cpu

#pragma once
#include "ptx/program.hpp"

/// `.ftz` flushes each operand and each result, which costs more than the arithmetic between. These find the
/// flushes that cannot change anything.
namespace outspan::ptx {

bool is_never_subnormal(const Program& program, ValueId id);

/// Lets `user` read an operand from before its flush, if a subnormal number would act as zero does.
void bypass_needless_flushes(const Program& program, Value& user);

}  // namespace outspan::ptx

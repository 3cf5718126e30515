#pragma once
#include "controller/context.hpp"

namespace outspan {

/// Makes the process call Context::finish_output when it exits, if the context still exists then.
void finish_output_at_exit(const std::shared_ptr<Context>& context);

}  // namespace outspan

#pragma once
#include "compat/value.hpp"

namespace outspan::compat {

/// Evaluates a script. Programs for GraalVM fill their arrays with JavaScript functions, because those are
/// quicker there than their own loops. Lists reach JavaScript as read-only copies. What a script throws is an
/// ArgumentError, unless it came from Outspan.
using JavaScript = std::function<Value(const std::string& script)>;

/// With globals of its own. Throws ArgumentError if this build has no QuickJS.
JavaScript start_javascript();

}  // namespace outspan::compat

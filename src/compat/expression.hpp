#pragma once
#include "compat/value.hpp"

namespace outspan::compat {

/// An expression of `controller` and `grcuda`, ready to be evaluated among the members of a namespace.
using Expression = std::function<Value(Object& root)>;

/// Reads `float[10][2 * 3]`, `ns::name` or `name("text", 4, other)`. Throws ArgumentError.
Expression parse_expression(std::string_view text);

}  // namespace outspan::compat

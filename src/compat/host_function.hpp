#pragma once
#include "compat/declarations.hpp"
#include "compat/value.hpp"

namespace outspan::compat {

/// A function of a shared library. It runs in the program's process, once the launches on its arrays have
/// ended, and gets them as ordinary host memory. Throws ArgumentError.
ObjectPtr bind_host_function(const std::string& library, const Declaration& declaration);

}  // namespace outspan::compat

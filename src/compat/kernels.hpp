#pragma once
#include "compat/declarations.hpp"
#include "compat/function.hpp"
#include "compat/session.hpp"

/// Kernels as objects: `kernel(grid, block[, shared][, stream])(arguments...)`.
namespace outspan::compat {

ObjectPtr build_kernel(const SessionPtr& session, const std::string& source, const Declaration& declaration);
ObjectPtr bind_kernel(const SessionPtr& session, const std::string& file, const Declaration& declaration);

/// A stream changes nothing: the kernels' accesses order them.
ObjectPtr make_stream();
bool is_stream(const Value& value);

}  // namespace outspan::compat

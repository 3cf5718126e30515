#pragma once
#include "compat/session.hpp"
#include "compat/value.hpp"

namespace outspan::compat {

/// `CU`, which holds itself, the functions, and whatever `bindall` adds.
ObjectPtr root_namespace(const SessionPtr& session);

}  // namespace outspan::compat

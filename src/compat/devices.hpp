#pragma once
#include "compat/function.hpp"
#include "compat/session.hpp"

namespace outspan::compat {

/// The members of `CU` that list and choose devices. Ids count through the devices of all workers.
Object::Members device_functions(const SessionPtr& session);

}  // namespace outspan::compat

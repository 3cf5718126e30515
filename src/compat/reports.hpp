#pragma once
#include "compat/settings.hpp"
#include "controller/context.hpp"

namespace outspan::compat {

/// Writes the timers and the graph that the settings ask for. Throws as AtomicFile does.
void write_reports(const Settings& settings, const Context::History& history);

}  // namespace outspan::compat

#pragma once
#include "trace/recording.hpp"

namespace outspan::trace {

/// The report on a run: one HTML page that has no script and loads nothing.
std::string report_page(const Recording& recording, std::string_view title);

}  // namespace outspan::trace

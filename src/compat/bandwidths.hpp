#pragma once
#include <string>

#include "plan/policy_settings.hpp"

namespace outspan::compat {

using Bandwidths = decltype(PolicySettings::bandwidths);

/// Reads a header and rows of `from,to,GB/s`, however a spreadsheet saved them. Values are floored. A link
/// between two places gets the mean of its two directions, of which a missing one counts as 0; one with the
/// host (-1) needs only one. Throws ArgumentError, naming `file`.
Bandwidths parse_bandwidths(std::string text, const std::string& file);

}  // namespace outspan::compat

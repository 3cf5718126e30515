#pragma once
#include "compile/selection.hpp"

/// What to tell the user once NVRTC has had its last word on a selection.
namespace outspan {

/// An error if one of the `absent` headers, which are not well-known ones, could change the kernels that
/// compiled without it: when there is no host code that it may be for, or when they depend on a test of a
/// macro that nothing defines.
std::optional<std::string> doubt_about(const Selection& selection, const Names& absent);

/// An error for a call of the function `name`, if it was left without a body.
std::optional<std::string> missing_body(const Selection& selection, const std::string& name);

/// The `errors`, after those that caused them in what was then left out, and with notes on what is missing.
std::string report_of(const Selection& selection, std::span<const Diagnostic> errors, const Names& absent);

}  // namespace outspan

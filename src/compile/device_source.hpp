#pragma once
#include "compile/selection.hpp"

namespace outspan {

/// The text that NVRTC gets for a selection. Every line keeps its number, and every header of the user's is
/// passed in memory. `missed` holds the names that NVRTC has missed so far.
struct DeviceSource {
  std::string text;
  std::map<std::string, std::string> headers;
  std::vector<std::string> options;  ///< Those that it needs, beside the user's.
  bool has_cuda_headers = false;     ///< Which take C++17.
};

DeviceSource device_source(const Selection& selection, const Names& missed);

/// The header that this warning, which a DeviceSource causes, reports as nowhere to be found.
std::optional<std::string> absent_header(const Diagnostic& diagnostic);

}  // namespace outspan

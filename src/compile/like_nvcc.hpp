#pragma once
#include "compile/nvrtc.hpp"

namespace outspan {

/// `compile_to_ptx` for what was written for nvcc: its options, the standard headers, any encoding, and whole
/// programs, whose host code is left out. The PTX has the kernels that `expressions` name. If there are none,
/// or the source shares its variables, it has all kernels and variables.
Compilation compile_like_nvcc(const Source& source, const std::vector<std::string>& expressions);

/// The kernels that `source` appears to define, without compiling it; a template as "k<...>".
std::vector<std::string> kernels_written_in(const Source& source);

}  // namespace outspan

#pragma once
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace outspan {

struct Source {
  std::string text;
  std::vector<std::string> options;
  std::map<std::string, std::string> headers;  ///< From the name in #include to the text.
};

struct Compilation {
  std::optional<std::string> ptx;  ///< Nothing if the source has errors.
  std::string log;
  std::vector<std::string> symbols;  ///< The mangled name of each of the expressions.
};

/// Compiles CUDA C++ to PTX. `expressions` name kernels, which instantiates those that are templates.
/// Loads NVRTC on first use, and throws CompileError if there is none.
Compilation compile_to_ptx(const Source& source, const std::vector<std::string>& expressions);

/// NVRTC's version and file.
std::string describe_nvrtc();

}  // namespace outspan

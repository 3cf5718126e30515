#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace outspan {

enum class Level : std::uint8_t {
  Rolled,     ///< Keeps counted loops whole, which lets a launch be cut between their trips.
  Optimised,  ///< NVRTC's own level, which takes up to half the instructions on a GPU.
  Untouched,  ///< For comparisons: NVRTC's defaults in everything.
};

struct Source {
  std::string text;
  std::vector<std::string> options;
  std::map<std::string, std::string> headers;  ///< From the name in #include to the text.
  unsigned architecture = 0;  ///< Of the oldest GPU that is to run it, such as 70; 0 for none.
  Level level = Level::Rolled;
  bool shares_variables = false;  ///< Whether the program and other kernels can reach them.
};

struct Compilation {
  std::optional<std::string> ptx;  ///< Nothing if the source has errors.
  std::string log;
  std::vector<std::string> symbols;  ///< The mangled name of each of the expressions.
  bool is_repeatable = true;         ///< False after a mishap, such as a lack of memory.
};

/// Compiles CUDA C++ to PTX. `expressions` name kernels, which instantiates those that are templates.
/// Results and failures are kept on disk. NVRTC is loaded when one is not there, and CompileError is thrown
/// if there is none. OUTSPAN_NVRTC names its file.
Compilation compile_to_ptx(const Source& source, const std::vector<std::string>& expressions);

/// NVRTC's version and file.
std::string describe_nvrtc();

}  // namespace outspan

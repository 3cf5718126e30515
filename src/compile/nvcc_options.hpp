#pragma once
#include <filesystem>
#include <string>
#include <vector>

namespace outspan {

/// A command line for nvcc or for NVRTC, sorted by what each option means here.
struct NvccOptions {
  std::vector<std::string> passed;  ///< For NVRTC, each in one word. It reports those that it does not know.
  std::vector<std::filesystem::path> folders;  ///< Of -I, made absolute. They are among `passed` too.
  std::vector<std::string> included;           ///< Of -include.
  std::string macros;                          ///< -D and -U, as lines of #define and #undef.
  std::vector<unsigned> architectures;         ///< Of -arch and -gencode, such as 80.
  bool is_device_default = false;              ///< NVRTC's -default-device: there is no host code.
};

/// Drops the options that concern only host code, linking or machine code. Throws CompileError for an option
/// that lacks its value.
NvccOptions read_nvcc_options(const std::vector<std::string>& given);

}  // namespace outspan

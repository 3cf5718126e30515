#pragma once
#include <filesystem>
#include <string>

namespace outspan {

struct CodeFile {
  std::string contents;
  bool is_binary = false;  ///< A cubin or a fatbin; otherwise PTX.
};

/// Throws ArgumentError for any other file. A driver is given no size with a binary, and would read beyond
/// one that is truncated, so that is refused too.
CodeFile read_code_file(const std::filesystem::path& path);

}  // namespace outspan

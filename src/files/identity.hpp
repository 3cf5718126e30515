#pragma once
#include <sys/stat.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

/// What tells one file, or one build of a library, from another without reading it.
namespace outspan {

/// Changes when the file is written or replaced. Nothing unless it is a regular file.
std::optional<std::string> stamp_of(const std::filesystem::path& file);
std::string stamp_of(const struct stat& status);

/// The program or a library, as this process has loaded it.
struct LoadedCode {
  std::uintptr_t base = 0;
  std::string file;      ///< Empty for the program.
  std::string build_id;  ///< The linker's hash of it; empty if it has none.

  /// The one whose code or static data is at `address`.
  static std::optional<LoadedCode> at(const void* address);
};

}  // namespace outspan

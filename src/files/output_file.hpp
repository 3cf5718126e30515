#pragma once
#include <span>

#include "base/posix.hpp"

namespace outspan {

/// A file that is being written, perhaps by several threads and processes, each at its own offsets.
/// A full disk is a CapacityError, and any other failure an ArgumentError.
class OutputFile {
public:
  /// Opens one that another process has made. Messages call it `name`.
  OutputFile(const std::filesystem::path& path, std::filesystem::path name);

  /// The bytes set off for the disk at once, so that `sync` has little left to do.
  void write_at(std::uint64_t offset, std::span<const std::byte> bytes) const;
  void sync() const;

  const std::filesystem::path& path() const { return path_; }

protected:
  OutputFile() = default;
  [[noreturn]] void fail() const;

  std::filesystem::path path_;
  FileDescriptor file_;
};

}  // namespace outspan

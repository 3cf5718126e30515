#pragma once
#include <sys/types.h>

#include <span>

#include "base/posix.hpp"

namespace outspan {

/// A file that appears whole or not at all. Where the filesystem allows, it has no name until it is
/// committed, so not even a killed process leaves anything behind.
/// A full disk is a CapacityError, and any other failure an ArgumentError.
class AtomicFile {
public:
  /// A file that is replaced keeps its permissions; a new one gets `mode`, less the umask.
  explicit AtomicFile(const std::filesystem::path& path, mode_t mode = 0666);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::span<const std::byte> bytes);
  /// Syncs the file and replaces whatever is at the path.
  void commit();
  /// The same, but a file that is already there stays.
  void commit_if_absent();

private:
  void sync_and_name();
  [[noreturn]] void fail() const;

  std::filesystem::path path_, temporary_;
  FileDescriptor file_;
  bool has_temporary_name_ = false;
};

}  // namespace outspan

#pragma once
#include <sys/types.h>

#include "files/output_file.hpp"

namespace outspan {

/// A file that appears whole or not at all. Where the filesystem allows, it has no name until it is
/// committed, so not even a killed process leaves anything behind.
class AtomicFile : public OutputFile {
public:
  /// A file that is replaced keeps its permissions; a new one gets `mode`, less the umask.
  explicit AtomicFile(const std::filesystem::path& path, mode_t mode = 0666);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  /// The `path()` that one would have: links are followed.
  static std::filesystem::path target_of(const std::filesystem::path& path);

  /// After what the last call wrote.
  void write(std::span<const std::byte> bytes);
  /// Gives it a random name beside the path, if it has none, by which other processes can open it.
  const std::filesystem::path& temporary_name();
  /// Syncs the file and replaces whatever is at the path.
  void commit();
  /// The same, but a file that is already there stays.
  void commit_if_absent();

private:
  std::filesystem::path temporary_;
  std::uint64_t written_ = 0;
  bool has_temporary_name_ = false;
};

}  // namespace outspan

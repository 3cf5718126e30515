#pragma once
#include <sys/stat.h>

#include <span>

#include "base/posix.hpp"

namespace outspan {

/// A file as it was when opened. Replacing or deleting it changes nothing; writing into it is noticed.
/// Safe to use from any thread. Every failure is an ArgumentError.
class InputFile {
public:
  explicit InputFile(std::filesystem::path path);

  const std::filesystem::path& path() const { return path_; }
  std::uint64_t size() const { return static_cast<std::uint64_t>(status_.st_size); }
  /// Its stamp_of, when it was opened.
  std::string stamp() const;
  void read(std::uint64_t offset, std::span<std::byte> into) const;
  /// For many small reads. What they give counts only once `require_unchanged` has passed.
  void read_unchecked(std::uint64_t offset, std::span<std::byte> into) const;
  /// Like that, for one large read of a file that is larger than memory. Unless the page cache has the bytes
  /// already, they pass it by.
  void read_in_passing(std::uint64_t offset, std::span<std::byte> into) const;
  void require_unchanged() const;

private:
  struct stat status() const;

  std::filesystem::path path_;
  FileDescriptor file_;
  struct stat status_{};
};

/// All of a file that should be small. Throws ArgumentError.
std::string read_text(const std::filesystem::path& path);

}  // namespace outspan

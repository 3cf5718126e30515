#include "files/atomic_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <random>

#include "base/error.hpp"

namespace outspan {

std::filesystem::path AtomicFile::target_of(const std::filesystem::path& path) {
  std::error_code error;
  auto target = std::filesystem::weakly_canonical(std::filesystem::absolute(path, error), error);
  return error ? path : target;
}

AtomicFile::AtomicFile(const std::filesystem::path& path, mode_t mode) {
  path_ = target_of(path);
  struct stat old{};
  const bool replaces = stat(path_.c_str(), &old) == 0;
  if (!path_.has_filename() || (replaces && !S_ISREG(old.st_mode))) {
    throw ArgumentError(
        fmt::format("Cannot write '{}': it is not a regular file. Give the name of a file.", path.string()));
  }
  if (replaces && access(path_.c_str(), W_OK) != 0) fail();
  std::random_device random;
  temporary_ = path_.parent_path() / fmt::format(".outspan-{:08x}{:08x}", random(), random());
  file_ = FileDescriptor(open(path_.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode));
  if (!file_) {
    file_ = FileDescriptor(open(temporary_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode));
    if (!file_) fail();
    has_temporary_name_ = true;
  }
  if (replaces) fchmod(file_.get(), old.st_mode & ACCESSPERMS);
}

AtomicFile::~AtomicFile() {
  if (has_temporary_name_) unlink(temporary_.c_str());
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  write_at(written_, bytes);
  written_ += bytes.size();
}

const std::filesystem::path& AtomicFile::temporary_name() {
  if (has_temporary_name_) return temporary_;
  const auto self = fmt::format("/proc/self/fd/{}", file_.get());
  if (linkat(AT_FDCWD, self.c_str(), AT_FDCWD, temporary_.c_str(), AT_SYMLINK_FOLLOW) != 0) fail();
  has_temporary_name_ = true;
  return temporary_;
}

void AtomicFile::commit() {
  sync();
  if (rename(temporary_name().c_str(), path_.c_str()) != 0) fail();
  has_temporary_name_ = false;
  if (const FileDescriptor folder(open(path_.parent_path().c_str(), O_RDONLY | O_CLOEXEC)); folder)
    fsync(folder.get());
}

void AtomicFile::commit_if_absent() {
  sync();
  if (link(temporary_name().c_str(), path_.c_str()) != 0 && errno != EEXIST) fail();
}

}  // namespace outspan

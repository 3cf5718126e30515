#include "files/output_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include "base/error.hpp"

namespace outspan {

OutputFile::OutputFile(const std::filesystem::path& path, std::filesystem::path name)
    : path_(std::move(name)), file_(open(path.c_str(), O_WRONLY | O_CLOEXEC | O_NOFOLLOW)) {
  if (!file_) fail();
}

void OutputFile::fail() const {
  const bool is_full = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;
  const auto cause = fmt::format("Cannot write {}: {}.", path_.string(), system_reason());
  if (is_full) throw CapacityError(cause + " Free some disk space, or save elsewhere.");
  throw ArgumentError(cause + " Check that the folder exists and that you may write there.");
}

void OutputFile::write_at(std::uint64_t offset, std::span<const std::byte> bytes) const {
  constexpr std::size_t kWorthSending = 1 << 20;
  if (!write_fully(file_.get(), offset, bytes)) fail();
  if (bytes.size() >= kWorthSending)
    sync_file_range(file_.get(), static_cast<off_t>(offset), std::ssize(bytes), SYNC_FILE_RANGE_WRITE);
}

void OutputFile::sync() const {
  if (fsync(file_.get()) != 0) fail();
}

}  // namespace outspan

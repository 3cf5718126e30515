#include "files/input_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstring>
#include <thread>

#include "base/error.hpp"
#include "base/launch.hpp"
#include "base/pages.hpp"
#include "files/identity.hpp"

namespace outspan {
namespace {

using std::chrono::nanoseconds;

/// Modification times advance in ticks no longer than this.
constexpr std::chrono::milliseconds kTimestampTick{11};

nanoseconds modified(const struct stat& status) {
  return std::chrono::seconds(status.st_mtim.tv_sec) + nanoseconds(status.st_mtim.tv_nsec);
}

[[noreturn]] void fail(const std::filesystem::path& path, std::string_view reason) {
  throw ArgumentError(
      fmt::format("Cannot read {}: {}. Check the path and its permissions.", path.string(), reason));
}

[[noreturn]] void fail_as_changed(const std::filesystem::path& path) {
  throw ArgumentError(fmt::format(
      "{} has changed since it was loaded, and a loaded file is read only when needed. Load it again, and "
      "leave it alone while the array lives.",
      path.string()));
}

bool is_mostly_cached(int descriptor, std::uint64_t offset, std::uint64_t bytes) {
  constexpr long kCachestat = 451;  // Linux 6.5; older headers lack it.
  const std::array<std::uint64_t, 2> range{offset, bytes};
  std::array<std::uint64_t, 5> pages{};
  return syscall(kCachestat, descriptor, range.data(), pages.data(), 0) == 0 &&
         2 * pages[0] * kPageBytes > bytes;
}

/// The descriptor has O_DIRECT, which takes only whole pages.
bool read_directly(int descriptor, std::uint64_t offset, std::span<std::byte> into) {
  constexpr std::uint64_t kBufferBytes = kHugePageBytes + kPageBytes;
  if ((offset | into.size() | reinterpret_cast<std::uintptr_t>(into.data())) % kPageBytes == 0)
    return read_fully(descriptor, offset, into);
  thread_local const auto buffer = Pages::anonymous(kBufferBytes);
  while (!into.empty()) {
    const auto lead = offset % kPageBytes, count = std::min(into.size(), kBufferBytes - lead);
    if (pread(descriptor, buffer.data(), round_up(lead + count, kPageBytes),
              static_cast<off_t>(offset - lead)) < static_cast<ssize_t>(lead + count))
      return false;
    std::memcpy(into.data(), buffer.data() + lead, count);
    offset += count;
    into = into.subspan(count);
  }
  return true;
}

}  // namespace

InputFile::InputFile(std::filesystem::path path)
    : path_(std::move(path)), file_(open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (!file_) fail(path_, system_reason());
  status_ = status();
  if (!S_ISREG(status_.st_mode)) fail(path_, "it is not a regular file");
  // A second write within the tick of the last one would leave no trace, so let that tick pass.
  const auto age = std::chrono::system_clock::now().time_since_epoch() - modified(status_);
  if (age >= nanoseconds(0) && age < kTimestampTick) std::this_thread::sleep_for(kTimestampTick - age);
}

struct stat InputFile::status() const {
  struct stat now{};
  if (fstat(file_.get(), &now) != 0) fail(path_, system_reason());
  return now;
}

void InputFile::read(std::uint64_t offset, std::span<std::byte> into) const {
  read_unchecked(offset, into);
  require_unchanged();
}

void InputFile::read_unchecked(std::uint64_t offset, std::span<std::byte> into) const {
  if (read_fully(file_.get(), offset, into)) return;
  if (errno == ENODATA) fail_as_changed(path_);
  fail(path_, system_reason());
}

void InputFile::read_in_passing(std::uint64_t offset, std::span<std::byte> into) const {
  if (!is_mostly_cached(file_.get(), offset, into.size())) {
    const FileDescriptor direct(
        open(fmt::format("/proc/self/fd/{}", file_.get()).c_str(), O_RDONLY | O_CLOEXEC | O_DIRECT));
    if (direct && read_directly(direct.get(), offset, into)) return;
  }
  read_unchecked(offset, into);
}

std::string InputFile::stamp() const { return stamp_of(status_); }

void InputFile::require_unchanged() const {
  if (const auto now = status(); now.st_size != status_.st_size || modified(now) != modified(status_))
    fail_as_changed(path_);
}

std::string read_text(const std::filesystem::path& path) {
  constexpr std::uint64_t kLongest = 64 << 20;
  const InputFile file(path);
  if (file.size() > kLongest)
    throw ArgumentError(fmt::format("{} is too large to be meant. Check the path.", path.string()));
  std::string text(file.size(), '\0');
  file.read(0, std::as_writable_bytes(std::span(text)));
  return text;
}

}  // namespace outspan

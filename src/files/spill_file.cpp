#include "files/spill_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/launch.hpp"
#include "base/text.hpp"

namespace outspan {
namespace {

constexpr std::uint64_t kExtentBytes = 64 << 20;

std::filesystem::path default_folder() {
  const std::vector<std::string> candidates{environment_variable("SLURM_TMPDIR").value_or(""),
                                            environment_variable("TMPDIR").value_or(""), "/var/tmp", "/tmp",
                                            environment_variable("HOME").value_or("")};
  for (const auto& folder : candidates) {
    struct statfs status{};
    if (statfs(folder.c_str(), &status) == 0 && status.f_type != TMPFS_MAGIC &&
        status.f_type != RAMFS_MAGIC && access(folder.c_str(), W_OK | X_OK) == 0)
      return folder;
  }
  throw CapacityError(
      "Arrays exceed host_memory, and none of $TMPDIR, /var/tmp, /tmp and $HOME is a writable folder on a "
      "disk. Give spill_dir, free some arrays, or raise host_memory.");
}

FileDescriptor open_unnamed(const std::filesystem::path& folder) {
  FileDescriptor file(open(folder.c_str(), O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600));
  if (file) return file;
  auto name = (folder / ".outspan-XXXXXX").string();
  file = FileDescriptor(mkostemp(name.data(), O_CLOEXEC));
  if (file) unlink(name.c_str());
  return file;
}

}  // namespace

void SpillFile::fail(std::string_view reason) const {
  throw CapacityError(
      fmt::format("Arrays exceed host_memory, and cannot spill to {}: {}. Make room there, give another "
                  "spill_dir, free some arrays, or raise host_memory.",
                  folder_.string(), reason));
}

int SpillFile::descriptor() {
  const std::scoped_lock lock(mutex_);
  if (file_) return file_.get();
  if (folder_.empty()) folder_ = default_folder();
  file_ = open_unnamed(folder_);
  if (!file_) fail(system_reason());
  fcntl(file_.get(), F_SETFL, O_DIRECT);
  return file_.get();
}

template <class Visit>
bool SpillFile::for_each_extent(ArrayId id, ByteRange pages, Visit visit) {
  for (auto start = pages.begin / kExtentBytes * kExtentBytes; start < pages.end; start += kExtentBytes) {
    std::unique_lock lock(mutex_);
    const auto [entry, is_new] = offsets_[id].try_emplace(start, end_);
    if (is_new && unused_offsets_.empty()) {
      end_ += kExtentBytes;
    } else if (is_new) {
      entry->second = unused_offsets_.back();
      unused_offsets_.pop_back();
    }
    const auto part = pages.clipped_to({start, start + kExtentBytes});
    const auto offset = entry->second + (part.begin - start);
    lock.unlock();
    if (!visit(part, offset)) return false;
  }
  return true;
}

std::uint64_t SpillFile::free_bytes() {
  struct statfs status{};
  if (fstatfs(descriptor(), &status) != 0 || status.f_blocks == 0) return kUnlimited;
  return status.f_bavail * static_cast<std::uint64_t>(status.f_bsize);
}

void SpillFile::reserve(const Ranges& pages) {
  std::uint64_t needed = 0;
  for (const auto& [id, range] : pages) needed += range.size();
  // Asking for too much would fill the disk before it failed. Where space cannot be taken, this is all.
  if (const auto free = free_bytes(); needed > free)
    fail(fmt::format("they need {} more, and it has {} free", format_bytes(needed), format_bytes(free)));
  const auto take = [file = descriptor()](ByteRange part, std::uint64_t offset) {
    while (fallocate(file, 0, static_cast<off_t>(offset), static_cast<off_t>(part.size())) != 0) {
      if (errno != EINTR) return errno == EOPNOTSUPP || errno == ENOSYS;
    }
    return true;
  };
  for (const auto& [id, range] : pages) {
    if (!for_each_extent(id, range, take)) fail(system_reason());
  }
}

void SpillFile::write(ArrayId id, ByteRange pages, const std::byte* array) {
  const auto put = [&, file = descriptor()](ByteRange part, std::uint64_t offset) {
    return write_fully(file, offset, {array + part.begin, part.size()});
  };
  if (!for_each_extent(id, pages, put)) fail(system_reason());
}

void SpillFile::read(ArrayId id, ByteRange pages, std::byte* array) {
  const auto get = [&, file = descriptor()](ByteRange part, std::uint64_t offset) {
    return read_fully(file, offset, {array + part.begin, part.size()});
  };
  if (for_each_extent(id, pages, get)) return;
  throw CapacityError(fmt::format(
      "What was spilled to {} cannot be read back: {}. Check that disk, or give another spill_dir.",
      folder_.string(), system_reason()));
}

void SpillFile::release(ArrayId id) {
  std::unique_lock lock(mutex_);
  const auto own = offsets_.extract(id);
  if (!own) return;
  for (const auto offset : std::views::values(own.mapped())) {
    lock.unlock();
    fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset),
              kExtentBytes);
    lock.lock();
    unused_offsets_.push_back(offset);
  }
}

std::string SpillFile::describe() {
  const auto free = free_bytes();
  return free == kUnlimited ? folder_.string()
                            : fmt::format("{}, with {} free", folder_.string(), format_bytes(free));
}

}  // namespace outspan

#pragma once
#include <map>
#include <mutex>

#include "base/ids.hpp"
#include "base/posix.hpp"
#include "base/region.hpp"

namespace outspan {

/// Holds the pages of arrays that host memory has no room for. It is one sparse file without a name, made on
/// first use. Where the filesystem allows, bytes pass the page cache by, so they take no memory.
/// Safe to use from any thread. Every failure is a CapacityError that names the folder.
class SpillFile {
public:
  using Ranges = std::vector<std::pair<ArrayId, ByteRange>>;

  /// With no folder, it takes the first of the usual temporary ones that is writable and not in memory.
  explicit SpillFile(std::filesystem::path folder) : folder_(std::move(folder)) {}

  /// Takes the disk space for these pages, so that writing them will not run out.
  void reserve(const Ranges& pages);
  /// `array` is where the array's byte 0 lies, at the start of a page.
  void write(ArrayId id, ByteRange pages, const std::byte* array);
  void read(ArrayId id, ByteRange pages, std::byte* array);
  void release(ArrayId id);

  /// Of its disk; kUnlimited if that is not known.
  std::uint64_t free_bytes();
  /// Where it is or would be, and the room there.
  std::string describe();

private:
  int descriptor();
  /// Calls `visit` with each unbroken part of `pages` and its offset in the file, while that returns true.
  template <class Visit>
  bool for_each_extent(ArrayId id, ByteRange pages, Visit visit);
  [[noreturn]] void fail(std::string_view reason) const;

  std::filesystem::path folder_;
  std::mutex mutex_;
  FileDescriptor file_;
  /// Arrays may be larger than any file, so they get the file's space an extent at a time.
  std::map<ArrayId, std::map<std::uint64_t, std::uint64_t>> offsets_;
  std::vector<std::uint64_t> unused_offsets_;
  std::uint64_t end_ = 0;
};

}  // namespace outspan

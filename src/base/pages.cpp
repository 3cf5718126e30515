#include "base/pages.hpp"

#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/launch.hpp"
#include "base/posix.hpp"
#include "base/text.hpp"

namespace outspan {
namespace {

void* map(void* where, std::uint64_t bytes, int protection, int flags, int descriptor, std::uint64_t offset) {
  void* start = mmap(where, bytes, protection, flags | MAP_NORESERVE, descriptor, static_cast<off_t>(offset));
  if (start != MAP_FAILED) return start;
  throw CapacityError(
      fmt::format("Cannot map {} of memory: {}. Free some arrays, or raise `ulimit -v` and vm.max_map_count.",
                  format_bytes(bytes), system_reason()));
}

}  // namespace

Region with_pages_filled(const Region& bytes) {
  if (!bytes.has_strips()) return bytes;
  Region filled;
  for (const auto& strip : bytes.strips())
    strip.pitch < strip.width + kHugePageBytes ? filled.add(strip.hull()) : filled.add_strip(strip);
  return filled;
}

Region pages_of(const Region& bytes) {
  Region pages;
  const auto add = [&](ByteRange range) {
    pages.add(ByteRange{range.begin / kPageBytes * kPageBytes, round_up(range.end, kPageBytes)});
  };
  for (const auto& strip : bytes.strips()) {
    if (strip.rows == 1 || paged_width(strip) == strip.pitch) {
      add(strip.hull());
    } else {
      for (std::uint64_t row = 0; row < strip.rows; ++row) add(strip.row(row));
    }
  }
  return pages;
}

Pages& Pages::operator=(Pages&& other) noexcept {
  std::swap(data_, other.data_);
  std::swap(size_, other.size_);
  std::swap(is_shared_, other.is_shared_);
  return *this;
}

Pages::~Pages() {
  if (data_ != nullptr) munmap(data_, size_);
}

Pages Pages::reserve(std::uint64_t bytes) {
  Pages pages;
  pages.size_ = round_up(std::max<std::uint64_t>(bytes, 1), kPageBytes);
  const auto slack = bytes >= kHugePageBytes ? kHugePageBytes : 0;
  auto* start = static_cast<std::byte*>(
      map(nullptr, pages.size_ + slack, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  const auto lead = slack == 0 ? 0 : (0 - reinterpret_cast<std::uintptr_t>(start)) % kHugePageBytes;
  pages.data_ = start + lead;
  if (lead > 0) munmap(start, lead);
  if (slack > lead) munmap(pages.data_ + pages.size_, slack - lead);
  return pages;
}

void Pages::back_with(int flags, int descriptor, std::uint64_t offset) const {
  map(data_, size_, PROT_READ | PROT_WRITE, flags | MAP_FIXED, descriptor, offset);
  madvise(data_, size_, MADV_DONTDUMP);
}

void Pages::prepare(ByteRange range) const {
  constexpr int kPopulateRead = 22, kCollapse = 25;  // Linux 5.14 and 6.1; older headers lack them.
  // Collapsing needs one page to start from.
  for (auto at = range.begin; at < range.end; at += kHugePageBytes)
    madvise(data_ + at, kPageBytes, kPopulateRead);
  madvise(data_ + range.begin, range.size(), kCollapse);
}

void Pages::avoid_huge_pages() const { madvise(data_, size_, MADV_NOHUGEPAGE); }

void Pages::discard(ByteRange range) const {
  madvise(data_ + range.begin, range.size(), is_shared_ ? MADV_REMOVE : MADV_DONTNEED);
}

Pages Pages::anonymous(std::uint64_t bytes) {
  auto pages = reserve(bytes);
  pages.back_with(MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (bytes >= kHugePageBytes) madvise(pages.data_, pages.size_, MADV_HUGEPAGE);
  return pages;
}

Pages Pages::of_file(int descriptor, std::uint64_t offset, std::uint64_t bytes) {
  auto pages = reserve(bytes);
  pages.back_with(MAP_SHARED, descriptor, offset);
  pages.is_shared_ = true;
  return pages;
}

}  // namespace outspan

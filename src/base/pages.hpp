#pragma once
#include <cstddef>
#include <cstdint>
#include <utility>

#include "base/region.hpp"

namespace outspan {

inline constexpr std::uint64_t kPageBytes = 4 << 10, kHugePageBytes = 2 << 20;

/// The same bytes, and the gaps of strips whose rows are so near that the pages between them are used too.
Region with_pages_filled(const Region& bytes);
/// The pages that hold some of the bytes, and single ones between the rows of a strip.
Region pages_of(const Region& bytes);
/// What each row of a strip takes of those, at most.
constexpr std::uint64_t paged_width(const Strip& strip) {
  return std::min(strip.pitch, strip.width + 2 * kPageBytes);
}

/// Owns a mapping. It takes memory only where it is touched, and a large one starts on a huge page.
class Pages {
public:
  Pages() = default;
  Pages(Pages&& other) noexcept { *this = std::move(other); }
  Pages& operator=(Pages&& other) noexcept;
  ~Pages();

  /// Zeroes that only this process sees. Both throw CapacityError.
  static Pages anonymous(std::uint64_t bytes);
  /// Part of a file, shared with all who map it.
  static Pages of_file(int descriptor, std::uint64_t offset, std::uint64_t bytes);

  /// Backs whole huge pages of a file with huge pages, where the system has them; anonymous memory gets them
  /// by itself. Safe to call from any thread, and while others use the memory.
  void prepare(ByteRange range) const;
  /// From here on, touching a byte takes only its own page.
  void avoid_huge_pages() const;
  /// Gives whole pages back. They then read as zeroes, or else are left as they were.
  void discard(ByteRange range) const;

  std::byte* data() const { return data_; }
  std::uint64_t size() const { return size_; }

private:
  static Pages reserve(std::uint64_t bytes);
  void back_with(int flags, int descriptor, std::uint64_t offset) const;

  std::byte* data_ = nullptr;
  std::uint64_t size_ = 0;
  bool is_shared_ = false;
};

}  // namespace outspan

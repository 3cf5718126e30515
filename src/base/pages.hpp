#pragma once
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>

#include "base/region.hpp"

namespace outspan {

inline constexpr std::uint64_t kPageBytes = 4 << 10, kHugePageBytes = 2 << 20;

/// The same bytes, and the gaps of strips whose rows are so near that the pages between them are used too.
Region with_pages_filled(const Region& bytes);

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

  /// A hint that all of `range` is about to be used. Huge pages then back it, where the system has them.
  /// Safe to call from any thread, and while others use the memory.
  void prepare(ByteRange range) const;
  /// The part of `range` for which `prepare` has work left.
  Region unprepared(ByteRange range) const;

  std::byte* data() const { return data_; }
  std::uint64_t size() const { return size_; }

private:
  static Pages reserve(std::uint64_t bytes);
  void back_with(int flags, int descriptor, std::uint64_t offset) const;

  std::byte* data_ = nullptr;
  std::uint64_t size_ = 0;
  /// Anonymous memory gets huge pages by itself. For a file, this is what has been asked for.
  struct Prepared {
    std::mutex mutex;
    Region bytes;
  };
  std::unique_ptr<Prepared> prepared_;
};

}  // namespace outspan

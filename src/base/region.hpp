#pragma once
#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <vector>

namespace outspan {

/// Bytes [begin, end) of one array; begin <= end.
struct ByteRange {
  std::uint64_t begin = 0, end = 0;

  constexpr std::uint64_t size() const { return end - begin; }
  constexpr bool empty() const { return begin == end; }
  constexpr bool contains(ByteRange other) const { return begin <= other.begin && other.end <= end; }
  constexpr ByteRange clipped_to(ByteRange other) const {
    const auto first = std::max(begin, other.begin);
    return {first, std::max(first, std::min(end, other.end))};
  }
  constexpr bool overlaps(ByteRange other) const { return !clipped_to(other).empty(); }
  bool operator==(const ByteRange&) const = default;
};

/// A set of bytes of one array.
class Region {
public:
  Region() = default;
  Region(ByteRange range) { add(range); }
  Region(std::initializer_list<ByteRange> ranges);

  void add(ByteRange range);
  void add(const Region& other);
  void remove(ByteRange range);
  void remove(const Region& other);

  bool empty() const { return ends_.empty(); }
  std::uint64_t bytes() const { return bytes_; }
  bool contains(ByteRange range) const;
  bool overlaps(const Region& other) const { return !(*this & other).empty(); }
  /// Ascending, and no two touch.
  std::vector<ByteRange> ranges() const;

  /// These take time in proportion to the left side and the result: put the small region first.
  Region operator&(const Region& other) const;
  Region operator-(const Region& other) const;
  bool operator==(const Region&) const = default;

private:
  using Ends = std::map<std::uint64_t, std::uint64_t>;
  Ends::const_iterator first_ending_after(std::uint64_t offset) const;

  Ends ends_;  // begin -> end
  std::uint64_t bytes_ = 0;
};

}  // namespace outspan

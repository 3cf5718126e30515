#pragma once
#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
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

/// `rows` runs of `width` bytes, each `pitch` after the last. With one row, the pitch means nothing.
struct Strip {
  std::int64_t begin = 0;  ///< What lies before an array's start is no part of it.
  std::uint64_t width = 0, pitch = 0, rows = 1;

  static constexpr Strip of(ByteRange range) {
    return {static_cast<std::int64_t>(range.begin), range.size()};
  }
  constexpr std::int64_t end() const { return begin + static_cast<std::int64_t>((rows - 1) * pitch + width); }
  constexpr ByteRange hull() const {
    return {static_cast<std::uint64_t>(std::max<std::int64_t>(begin, 0)),
            static_cast<std::uint64_t>(std::max<std::int64_t>(end(), 0))};
  }
  /// Of a strip that starts within its array.
  constexpr ByteRange row(std::uint64_t index) const {
    const auto start = static_cast<std::uint64_t>(begin) + index * pitch;
    return {start, start + width};
  }
  bool operator==(const Strip&) const = default;
};

/// A set of bytes of one array. A strip takes constant room and time, however many rows it has, except where
/// it meets one of another pitch.
class Region {
public:
  Region() = default;
  Region(ByteRange range) { add(range); }
  Region(std::initializer_list<ByteRange> ranges);
  static Region of(const std::vector<Strip>& strips);

  void add(ByteRange range);
  void add(const Region& other);
  void add_strip(const Strip& strip);
  void remove(ByteRange range);
  void remove(const Region& other);

  bool empty() const { return bands_.empty(); }
  std::uint64_t bytes() const { return bytes_; }
  bool contains(ByteRange range) const;
  bool overlaps(const Region& other) const { return !(*this & other).empty(); }
  bool has_strips() const;
  /// From the first byte to the last.
  ByteRange hull() const;
  /// Ascending, and no two touch. There is one for each row of a strip.
  std::vector<ByteRange> ranges() const;
  /// No two overlap.
  std::vector<Strip> strips() const;
  /// Ascending ranges that hold all of it, and the gaps between the rows of its strips.
  std::vector<ByteRange> hulls() const;

  /// These take time in proportion to the left side and the result: put the small region first.
  Region operator&(const Region& other) const;
  Region operator-(const Region& other) const;
  bool operator==(const Region& other) const {
    return bytes_ == other.bytes_ && (*this & other).bytes_ == bytes_;
  }

private:
  /// The bytes whose offsets modulo `pitch` lie in `columns`. A null pattern stands for all bytes.
  struct Pattern;
  using PatternPtr = std::shared_ptr<const Pattern>;
  /// One with a pattern is two or more whole rows.
  struct Band {
    std::uint64_t end = 0;
    PatternPtr pattern;
  };
  using Bands = std::map<std::uint64_t, Band>;  // by where they begin
  using Rule = bool(bool, bool);

  Bands::const_iterator first_ending_after(std::uint64_t offset) const;
  static std::uint64_t bytes_in(ByteRange rows, const PatternPtr& pattern);
  void erase(ByteRange range);
  void update(ByteRange range, const PatternPtr& pattern, Rule* rule);
  // No band may lie in `range`.
  void insert(ByteRange range, PatternPtr pattern);
  void put(ByteRange range, const PatternPtr& pattern);
  void put_combined(ByteRange range, const PatternPtr& left, const PatternPtr& right, Rule* rule);

  Bands bands_;
  std::uint64_t bytes_ = 0;
};

}  // namespace outspan

#pragma once
#include <span>

#include "base/launch.hpp"

namespace outspan::window {

/// Bytes of a buffer, in the order in which they travel. Runs of one length at even distances take the room
/// of one.
class Layout {
public:
  /// A box repeats all that its earlier axes span `count` times, each `stride` bytes after the last.
  struct Axis {
    std::uint64_t count = 1, stride = 0;
  };
  class Cursor;

  Layout() = default;
  Layout(ByteRange range) { add(Strip::of(range)); }
  static Layout of(const std::vector<ByteRange>& ranges);
  /// Offsets count from `origin`.
  static Layout of(const std::vector<Strip>& strips, std::uint64_t origin = 0);
  static Layout box(ByteRange first_run, const std::vector<Axis>& axes);

  void add(Strip strip);

  std::uint64_t bytes() const { return bytes_; }
  /// No buffer holds a layout that begins before zero or overflows.
  bool fits(std::uint64_t buffer_bytes) const { return is_sound_ && end_ <= buffer_bytes; }
  const std::vector<Strip>& strips() const { return strips_; }

private:
  bool extend_last(const Strip& next);

  std::vector<Strip> strips_;  // None is empty.
  std::uint64_t bytes_ = 0, end_ = 0;
  bool is_sound_ = true;
};

/// A position in a layout, which must outlive it.
class Layout::Cursor {
public:
  Cursor() = default;
  explicit Cursor(const Layout& layout) : rest_(layout.strips_) {}

  bool is_at_end() const { return rest_.empty(); }
  /// What is left of the current run.
  ByteRange run() const {
    const auto row = rest_.front().row(row_);
    return {row.begin + column_, row.end};
  }
  /// Passes whole runs of one strip, or else a part of one run.
  Strip take(std::uint64_t most_bytes);
  void skip(std::uint64_t bytes);
  /// These pass as many bytes of `buffer` as are packed.
  void gather(const std::byte* buffer, std::span<std::uint8_t> packed);
  void scatter(std::span<const std::uint8_t> packed, std::byte* buffer);

private:
  std::span<const Strip> rest_;
  std::uint64_t row_ = 0, column_ = 0;
};

/// Whether the strip lies in a buffer of that size, whatever its numbers are. It must not be empty.
bool fits(const Strip& strip, std::uint64_t buffer_bytes);

/// Both return the end of the strip's packed bytes.
std::uint8_t* gather(const std::byte* buffer, const Strip& strip, std::uint8_t* packed);
const std::uint8_t* scatter(const std::uint8_t* packed, const Strip& strip, std::byte* buffer);

}  // namespace outspan::window

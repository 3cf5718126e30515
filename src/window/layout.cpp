#include "window/layout.hpp"

#include <utility>

#include "base/row_copy.hpp"

namespace outspan::window {
namespace {

/// Offsets are positive as signed numbers.
constexpr std::uint64_t kLargestBuffer = std::numeric_limits<std::int64_t>::max();

}  // namespace

bool fits(const Strip& strip, std::uint64_t buffer_bytes) {
  std::uint64_t end = 0;
  return strip.begin >= 0 && !__builtin_mul_overflow(strip.rows - 1, strip.pitch, &end) &&
         !__builtin_add_overflow(end, strip.width, &end) && !__builtin_add_overflow(end, strip.begin, &end) &&
         end <= buffer_bytes;
}

std::uint8_t* gather(const std::byte* buffer, const Strip& strip, std::uint8_t* packed) {
  copy_rows(packed, strip.width, buffer + strip.begin, strip.pitch, strip.width, strip.rows);
  return packed + strip.rows * strip.width;
}

const std::uint8_t* scatter(const std::uint8_t* packed, const Strip& strip, std::byte* buffer) {
  copy_rows(buffer + strip.begin, strip.pitch, packed, strip.width, strip.width, strip.rows);
  return packed + strip.rows * strip.width;
}

Layout Layout::of(const std::vector<ByteRange>& ranges) {
  Layout layout;
  for (const auto range : ranges) layout.add(Strip::of(range));
  return layout;
}

Layout Layout::of(const std::vector<Strip>& strips, std::uint64_t origin) {
  Layout layout;
  for (auto strip : strips) {
    strip.begin = static_cast<std::int64_t>(strip.begin - origin);
    layout.add(strip);
  }
  return layout;
}

Layout Layout::box(ByteRange first_run, const std::vector<Axis>& axes) {
  Layout layout(first_run);
  for (const auto [count, stride] : axes) {
    if (count == 0) return {};
    if (!layout.is_sound_ || layout.bytes_ == 0) break;
    const auto inner = std::exchange(layout, {}).strips_;
    if (inner.size() == 1 && inner[0].rows == 1) {
      layout.add({inner[0].begin, inner[0].width, stride, count});
      continue;
    }
    layout.is_sound_ = window::fits({0, 1, stride, count}, kLargestBuffer);
    for (std::uint64_t index = 0; index < count && layout.is_sound_; ++index) {
      for (const auto& [begin, width, pitch, rows] : inner)
        layout.add({static_cast<std::int64_t>(begin + index * stride), width, pitch, rows});
    }
  }
  return layout;
}

void Layout::add(Strip strip) {
  if (strip.width == 0 || strip.rows == 0) return;
  std::uint64_t bytes = 0;
  is_sound_ = is_sound_ && window::fits(strip, kLargestBuffer) &&
              !__builtin_mul_overflow(strip.width, strip.rows, &bytes) &&
              !__builtin_add_overflow(bytes_, bytes, &bytes_);
  if (!is_sound_) return;
  end_ = std::max(end_, strip.hull().end);
  if (strip.rows == 1 || strip.pitch == strip.width) strip = {strip.begin, bytes};
  if (strips_.empty() || !extend_last(strip)) strips_.push_back(strip);
}

bool Layout::extend_last(const Strip& next) {
  auto& last = strips_.back();
  if (last.rows == 1 && next.rows == 1 && next.begin == last.end()) return last.width += next.width, true;
  const auto distance = static_cast<std::int64_t>(next.begin - last.row(last.rows - 1).begin);
  const auto continues = [&](const Strip& strip) {
    return strip.rows == 1 || std::cmp_equal(strip.pitch, distance);
  };
  if (next.width != last.width || distance <= 0 || !continues(last) || !continues(next)) return false;
  last.pitch = distance;
  last.rows += next.rows;
  return true;
}

Strip Layout::Cursor::take(std::uint64_t most_bytes) {
  const auto& strip = rest_.front();
  auto taken = Strip::of(run());
  if (taken.width > most_bytes) {
    column_ += most_bytes;
    return {taken.begin, most_bytes};
  }
  if (std::exchange(column_, 0) == 0)
    taken = {taken.begin, strip.width, strip.pitch, std::min(strip.rows - row_, most_bytes / strip.width)};
  row_ += taken.rows;
  if (row_ == strip.rows) rest_ = rest_.subspan(1), row_ = 0;
  return taken;
}

void Layout::Cursor::skip(std::uint64_t bytes) {
  while (bytes > 0) {
    const auto strip = take(bytes);
    bytes -= strip.rows * strip.width;
  }
}

void Layout::Cursor::gather(const std::byte* buffer, std::span<std::uint8_t> packed) {
  for (auto *at = packed.data(), *end = at + packed.size(); at < end;)
    at = window::gather(buffer, take(end - at), at);
}

void Layout::Cursor::scatter(std::span<const std::uint8_t> packed, std::byte* buffer) {
  for (const auto *at = packed.data(), *end = at + packed.size(); at < end;)
    at = window::scatter(at, take(end - at), buffer);
}

}  // namespace outspan::window

#include "files/transposition.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/launch.hpp"

namespace outspan {
namespace {

using Axis = Transposition::Axis;
using Box = std::vector<Axis>;

constexpr std::uint64_t kMostBuffered = 640 << 10;
/// Reading through a gap up to this size costs less than another system call.
constexpr std::uint64_t kWidestGap = 2048;
/// How much of the result a tile should write in one place.
constexpr std::uint64_t kResultRun = 256;
/// Between runs in the buffer, which would otherwise often share a set of the cache.
constexpr std::uint64_t kPadding = 64;

/// A box as it lies in the buffer. Its first axes form one run of the store, gaps included.
struct Tile {
  Box axes;
  std::size_t run_axes = 0;
  std::uint64_t run_bytes = 0, bytes = 0;

  Tile(Box box, std::uint64_t element_bytes) : axes(std::move(box)), run_bytes(element_bytes) {
    for (; run_axes < axes.size(); ++run_axes) {
      auto& axis = axes[run_axes];
      if (axis.extent > 1 && axis.stored - run_bytes > kWidestGap) break;
      axis.buffered = axis.stored;
      run_bytes += (axis.extent - 1) * axis.stored;
    }
    bytes = run_bytes + kPadding;
    for (auto& axis : std::span(axes).subspan(run_axes))
      axis.buffered = std::exchange(bytes, bytes * axis.extent);
  }
};

Box choose_tile(const Box& box, std::uint64_t element_bytes) {
  auto tile = box;
  for (auto& axis : tile) axis.extent = 1;
  const auto grow = [&](std::size_t i, std::uint64_t wanted) {
    while (tile[i].extent < std::min(wanted, box[i].extent)) {
      auto larger = tile;
      larger[i].extent = std::min(2 * tile[i].extent, box[i].extent);
      if (Tile(larger, element_bytes).bytes > kMostBuffered) return;
      tile = std::move(larger);
    }
  };
  for (auto i = box.size(); i-- > 0;) grow(i, divide_up(kResultRun, box[i].result));
  for (std::size_t i = 0; i < box.size(); ++i) grow(i, box[i].extent);
  return tile;
}

struct Offsets {
  std::uint64_t stored = 0, result = 0, buffered = 0;
};

/// Visits each point of some axes, the first one fastest.
template <class Visit>
void for_each_point(std::span<const Axis> axes, Offsets at, const Visit& visit) {
  if (axes.empty()) return visit(at);
  const auto& axis = axes.back();
  for (std::uint64_t i = 0; i < axis.extent; ++i) {
    for_each_point(axes.first(axes.size() - 1), at, visit);
    at = {at.stored + axis.stored, at.result + axis.result, at.buffered + axis.buffered};
  }
}

/// `Bytes` is the size of an element if that is a common one, and otherwise 0.
template <std::size_t Bytes>
void copy_plane(Axis rows, Axis columns, const std::byte* from, std::byte* to) {
  const auto bytes = Bytes != 0 ? Bytes : columns.result;
  for (std::uint64_t row = 0; row < rows.extent; ++row, from += rows.buffered, to += rows.result) {
    for (std::uint64_t column = 0; column < columns.extent; ++column)
      std::memcpy(to + column * bytes, from + column * columns.buffered, bytes);
  }
}

auto* plane_copier(std::uint64_t element_bytes) {
  switch (element_bytes) {
    case 1: return &copy_plane<1>;
    case 2: return &copy_plane<2>;
    case 4: return &copy_plane<4>;
    case 8: return &copy_plane<8>;
    case 16: return &copy_plane<16>;
    default: return &copy_plane<0>;
  }
}

void copy_tile(const Tile& tile, Offsets corner, const Transposition::Read& read,
               std::vector<std::byte>& buffer, std::byte* into) {
  const std::span<const Axis> axes(tile.axes);
  const auto element_bytes = axes.back().result;
  if (tile.run_bytes == element_bytes && tile.run_axes == axes.size())  // one element, which may be huge
    return read(corner.stored, {into + corner.result, element_bytes});
  buffer.resize(std::max<std::uint64_t>(buffer.size(), tile.bytes));
  for_each_point(axes.subspan(tile.run_axes), corner,
                 [&](Offsets at) { read(at.stored, {&buffer[at.buffered], tile.run_bytes}); });
  const auto rows = axes.size() > 1 ? axes.front() : Axis{};
  const auto between = axes.size() > 1 ? axes.subspan(1, axes.size() - 2) : axes.first(0);
  for_each_point(between, corner, [&, copy = plane_copier(element_bytes)](Offsets at) {
    copy(rows, axes.back(), &buffer[at.buffered], into + at.result);
  });
}

}  // namespace

Transposition::Transposition(const Shape& shape, std::uint64_t element_bytes, Read read)
    : element_bytes_(element_bytes), read_(std::move(read)) {
  auto stride = element_bytes;
  for (const auto extent : shape) axes_.push_back({extent, std::exchange(stride, stride * extent)});
  for (auto& axis : axes_) axis.result = stride /= axis.extent;
}

std::uint64_t Transposition::position_of(std::uint64_t element) const {
  std::uint64_t position = 0;
  for (const auto& axis : axes_)
    position += element * element_bytes_ / axis.result % axis.extent * axis.stored;
  return position;
}

void Transposition::gather(std::uint64_t first, std::uint64_t end, std::byte* into, std::uint64_t share,
                           std::uint64_t shares) const {
  std::vector<std::byte> buffer;
  const auto begin = first * element_bytes_, limit = end * element_bytes_;
  // A range in C order is a few boxes, each of which has part of one axis and all of the later ones.
  for (auto at = begin; at < limit;) {
    const auto starts_box = [&](const Axis& axis) {
      return at % axis.result == 0 && axis.result <= limit - at;
    };
    Box box(std::ranges::find_if(axes_, starts_box), axes_.end());
    auto& outer = box.front();
    outer.extent = std::min(outer.extent - at / outer.result % outer.extent, (limit - at) / outer.result);

    const auto full = choose_tile(box, element_bytes_);
    std::uint64_t tiles = 1;
    for (std::size_t i = 0; i < box.size(); ++i) tiles *= divide_up(box[i].extent, full[i].extent);
    const auto each = divide_up(tiles, shares);
    for (auto number = share * each; number < std::min(tiles, (share + 1) * each); ++number) {
      auto tile = full;
      Offsets corner{position_of(at / element_bytes_), at - begin};
      for (std::uint64_t i = 0, rest = number; i < box.size(); ++i) {
        const auto count = divide_up(box[i].extent, full[i].extent), index = rest % count * full[i].extent;
        rest /= count;
        tile[i].extent = std::min(full[i].extent, box[i].extent - index);
        corner = {corner.stored + index * box[i].stored, corner.result + index * box[i].result};
      }
      copy_tile(Tile(std::move(tile), element_bytes_), corner, read_, buffer, into);
    }
    at += outer.extent * outer.result;
  }
}

}  // namespace outspan

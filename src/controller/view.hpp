#pragma once
#include <functional>
#include <span>

#include "base/region.hpp"
#include "files/dtype.hpp"

namespace outspan {

/// One item between the brackets of `a[...]`, with NumPy's meaning.
struct Index {
  /// The values are those of `outspan_index_kind` in the C API.
  enum class Kind : std::uint8_t { At, Slice, NewAxis, Ellipsis };
  Kind kind = Kind::At;
  std::int64_t start = 0, stop = 0, step = 1;  ///< A slice's ends are clamped to the axis.
};

/// Which bytes of an array are which elements. No two elements share a byte.
struct View {
  Dtype dtype;
  Shape shape;
  std::vector<std::int64_t> strides;  ///< In bytes.
  std::uint64_t offset = 0;           ///< Of the first element.

  /// In C order. Throws ArgumentError if it is too large.
  static View dense(Dtype dtype, Shape shape, std::uint64_t offset = 0);

  /// Throws IndexError.
  View indexed(std::span<const Index> indices) const;
  /// One extent may be -1, for the rest. Both throw ArgumentError where NumPy would refuse or copy.
  View reshaped(std::span<const std::int64_t> extents) const;
  View retyped(Dtype other) const;

  std::uint64_t bytes() const { return bytes_of(dtype, shape); }
  /// The number of unbroken runs of bytes; at most 1 if it is contiguous.
  std::uint64_t run_count() const;
  /// In the order of the elements.
  void for_each_run(const std::function<void(ByteRange)>& visit) const;
  /// Views of bytes that together have its bytes in order. None takes much more than `most_bytes` in whole
  /// pages.
  std::vector<View> in_parts(std::uint64_t most_bytes) const;
  /// From its lowest byte to its highest.
  ByteRange hull() const;
};

/// Goes through a view's bytes in the order of its elements. The view must outlive it.
class RunCursor {
public:
  /// `count` runs of `width` bytes, each `pitch` after the last.
  struct Runs {
    std::uint64_t begin = 0, width = 0, count = 1;
    std::int64_t pitch = 0;
  };

  /// Starts so many bytes in.
  explicit RunCursor(const View& view, std::uint64_t skipped = 0);

  /// As much as is evenly spaced from here on. Some bytes must be left.
  Runs next() const;
  /// For at most the bytes of that.
  void skip(std::uint64_t bytes);

private:
  const View& view_;
  Shape counters_;
  std::uint64_t run_ = 0, start_, done_ = 0;  // the length of each run; where the present one is
};

/// Copies so many bytes of elements, from where one cursor is to where the other is. Offsets may be negative.
void copy_elements(std::byte* to, RunCursor target, const std::byte* from, RunCursor source,
                   std::uint64_t bytes);

}  // namespace outspan

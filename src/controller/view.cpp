#include "controller/view.hpp"

#include <fmt/format.h>

#include <utility>

#include "base/error.hpp"
#include "base/pages.hpp"
#include "base/row_copy.hpp"

namespace outspan {
namespace {

using Kind = Index::Kind;

std::int64_t position(std::int64_t index, std::uint64_t extent, std::size_t axis) {
  const auto size = static_cast<std::int64_t>(extent);
  if (index >= -size && index < size) return index < 0 ? index + size : index;
  throw IndexError(fmt::format("Index {} is outside axis {}, which has {} elements.", index, axis, size));
}

/// The first position and the count.
std::pair<std::int64_t, std::uint64_t> positions(const Index& slice, std::uint64_t extent) {
  if (slice.step == 0) throw ArgumentError("A slice's step cannot be zero. Leave it out for a step of one.");
  const auto size = static_cast<std::int64_t>(extent);
  const std::int64_t lowest = slice.step < 0 ? -1 : 0;
  const auto clamped = [&](std::int64_t end) {
    return std::clamp(end < 0 ? end + size : end, lowest, size + lowest);
  };
  const auto first = clamped(slice.start), distance = clamped(slice.stop) - first;
  if (distance == 0 || (distance < 0) != (slice.step < 0)) return {0, 0};
  return {first, (distance - (slice.step < 0 ? -1 : 1)) / slice.step + 1};
}

/// How many leading axes are left once the trailing ones that form one run are merged, and that run's bytes.
std::pair<std::size_t, std::uint64_t> merged(const View& view) {
  auto axes = view.shape.size();
  auto bytes = view.dtype.bytes;
  while (axes > 0 &&
         (view.shape[axes - 1] == 1 || view.strides[axes - 1] == static_cast<std::int64_t>(bytes)))
    bytes *= view.shape[--axes];
  return {axes, bytes};
}

/// An upper bound on the pages that hold it, less two.
std::uint64_t paged_bytes(const View& view) {
  const auto [axes, run] = merged(view);
  auto bytes = run, span = run;
  for (auto axis = axes; axis-- > 0;) {
    span += (view.shape[axis] - 1) * static_cast<std::uint64_t>(std::abs(view.strides[axis]));
    bytes = std::min(span, view.shape[axis] * (bytes + 2 * kPageBytes));
  }
  return bytes;
}

/// The last axis is one of bytes.
void add_parts(std::vector<View>& parts, const View& view, std::uint64_t most_bytes) {
  if (paged_bytes(view) <= most_bytes) return parts.push_back(view);
  const auto axis = static_cast<std::size_t>(
      std::ranges::find_if(view.shape, [](auto extent) { return extent > 1; }) - view.shape.begin());
  auto part = view;
  part.shape[axis] = 1;
  const auto stride = static_cast<std::uint64_t>(std::abs(view.strides[axis])), one = paged_bytes(part);
  const auto count = one > most_bytes ? 1 : 1 + (most_bytes - one) / std::min(stride, one + 2 * kPageBytes);
  for (std::uint64_t first = 0; first < view.shape[axis]; first += count) {
    part.shape[axis] = std::min(count, view.shape[axis] - first);
    part.offset = view.offset + first * view.strides[axis];
    count > 1 ? parts.push_back(part) : add_parts(parts, part, most_bytes);
  }
}

}  // namespace

View View::dense(Dtype dtype, Shape shape, std::uint64_t offset) {
  bytes_of(dtype, shape);
  std::vector<std::int64_t> strides(shape.size());
  auto stride = dtype.bytes;
  for (auto axis = shape.size(); axis-- > 0; stride *= shape[axis])
    strides[axis] = static_cast<std::int64_t>(stride);
  return {std::move(dtype), std::move(shape), std::move(strides), offset};
}

View View::indexed(std::span<const Index> indices) const {
  const auto count = [&](Kind kind) {
    return static_cast<std::size_t>(std::ranges::count(indices, kind, &Index::kind));
  };
  const auto named = count(Kind::At) + count(Kind::Slice);
  if (named > shape.size())
    throw IndexError(
        fmt::format("{} indices are too many for an array of shape {}.", named, format_shape(shape)));
  if (count(Kind::Ellipsis) > 1) throw IndexError("An index can have only one ellipsis.");

  View result{.dtype = dtype, .offset = offset};
  std::size_t axis = 0;
  const auto keep = [&](std::uint64_t extent, std::int64_t stride) {
    result.shape.push_back(extent);
    result.strides.push_back(stride);
  };
  const auto keep_whole = [&](std::size_t axes) {
    for (; axes > 0; --axes, ++axis) keep(shape[axis], strides[axis]);
  };
  for (const auto& index : indices) {
    if (index.kind == Kind::NewAxis) {
      keep(1, 0);
    } else if (index.kind == Kind::Ellipsis) {
      keep_whole(shape.size() - named);
    } else if (index.kind == Kind::At) {
      result.offset += position(index.start, shape[axis], axis) * strides[axis];
      ++axis;
    } else {
      const auto [first, extent] = positions(index, shape[axis]);
      result.offset += first * strides[axis];
      keep(extent, strides[axis++] * (extent > 1 ? index.step : 1));
    }
  }
  keep_whole(shape.size() - axis);
  if (result.bytes() == 0) result.offset = 0;
  return result;
}

View View::reshaped(std::span<const std::int64_t> extents) const {
  const auto elements = bytes() / dtype.bytes;
  const auto refuse = [&] {
    throw ArgumentError(
        fmt::format("An array of shape {} cannot take the new shape. Give extents whose product is {}; one "
                    "of them may be -1.",
                    format_shape(shape), elements));
  };
  if (std::ranges::count(extents, -1) > 1 || std::ranges::any_of(extents, [](auto n) { return n < -1; }))
    refuse();
  Shape target(extents.size());
  std::ranges::transform(extents, target.begin(), [](std::int64_t extent) { return std::abs(extent); });
  if (const auto open = std::ranges::find(extents, -1); open != extents.end()) {
    const auto others = bytes_of({}, target);
    if (others == 0) refuse();
    target[static_cast<std::size_t>(open - extents.begin())] = elements / others;
  }
  if (bytes_of({}, target) != elements) refuse();
  if (run_count() <= 1) return dense(dtype, std::move(target), offset);
  if (target == shape) return *this;
  if (shape.size() != 1)
    throw ArgumentError("A view with gaps cannot be reshaped in place. Reshape its copy().");
  auto result = dense(dtype, std::move(target), offset);
  for (auto& stride : result.strides) stride = stride / static_cast<std::int64_t>(dtype.bytes) * strides[0];
  return result;
}

View View::retyped(Dtype other) const {
  auto result = *this;
  if (other.bytes != dtype.bytes) {
    const bool is_dense =
        !shape.empty() && (shape.back() <= 1 || strides.back() == static_cast<std::int64_t>(dtype.bytes));
    if (!is_dense || shape.back() * dtype.bytes % other.bytes != 0) {
      throw ArgumentError(
          fmt::format("{} of shape {} cannot be viewed as {}. Make the last axis contiguous and a multiple "
                      "of {} bytes long.",
                      dtype.name(), format_shape(shape), other.name(), other.bytes));
    }
    result.shape.back() = shape.back() * dtype.bytes / other.bytes;
    result.strides.back() = static_cast<std::int64_t>(other.bytes);
  }
  result.dtype = std::move(other);
  return result;
}

std::uint64_t View::run_count() const {
  const auto total = bytes();
  return total == 0 ? 0 : total / merged(*this).second;
}

RunCursor::RunCursor(const View& view, std::uint64_t skipped) : view_(view), start_(view.offset) {
  const auto [axes, run] = merged(view);
  run_ = run;
  counters_.resize(axes);
  if (skipped == 0) return;
  done_ = skipped % run;
  skipped /= run;
  for (auto axis = axes; axis-- > 0; skipped /= view.shape[axis]) {
    counters_[axis] = skipped % view.shape[axis];
    start_ += counters_[axis] * view.strides[axis];
  }
}

RunCursor::Runs RunCursor::next() const {
  if (done_ > 0 || counters_.empty()) return {start_ + done_, run_ - done_};
  const auto axis = counters_.size() - 1;
  return {start_, run_, view_.shape[axis] - counters_[axis], view_.strides[axis]};
}

void RunCursor::skip(std::uint64_t bytes) {
  auto steps = (done_ + bytes) / run_;
  done_ = (done_ + bytes) % run_;
  for (auto axis = counters_.size(); axis-- > 0; steps = 1) {
    start_ += steps * view_.strides[axis];
    counters_[axis] += steps;
    if (counters_[axis] < view_.shape[axis]) return;
    start_ -= std::exchange(counters_[axis], 0) * view_.strides[axis];
  }
}

void copy_elements(std::byte* to, RunCursor target, const std::byte* from, RunCursor source,
                   std::uint64_t bytes) {
  while (bytes > 0) {
    auto into = target.next(), out_of = source.next();
    const auto width = std::min({into.width, out_of.width, bytes});
    // One wider run is so many narrow ones.
    for (auto* runs : {&into, &out_of}) {
      if (runs->width > width)
        *runs = {runs->begin, width, runs->width / width, static_cast<std::int64_t>(width)};
    }
    const auto count = std::min({into.count, out_of.count, bytes / width});
    copy_rows(to + static_cast<std::int64_t>(into.begin), into.pitch,
              from + static_cast<std::int64_t>(out_of.begin), out_of.pitch, width, count);
    target.skip(count * width), source.skip(count * width);
    bytes -= count * width;
  }
}

void View::for_each_run(const std::function<void(ByteRange)>& visit) const {
  RunCursor cursor(*this);
  for (auto left = run_count(); left > 0;) {
    const auto [begin, width, count, pitch] = cursor.next();
    for (std::uint64_t i = 0, at = begin; i < count; ++i, at += pitch) visit({at, at + width});
    cursor.skip(count * width);
    left -= count;
  }
}

std::vector<View> View::in_parts(std::uint64_t most_bytes) const {
  if (bytes() == 0) return {*this};
  const auto [axes, run] = merged(*this);
  View whole{{}, shape, strides, offset};
  whole.shape.resize(axes), whole.strides.resize(axes);
  whole.shape.push_back(run), whole.strides.push_back(1);
  std::vector<View> parts;
  add_parts(parts, whole, most_bytes);
  return parts;
}

ByteRange View::hull() const {
  if (bytes() == 0) return {};
  ByteRange range{offset, offset + dtype.bytes};
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    (strides[axis] < 0 ? range.begin : range.end) += (shape[axis] - 1) * strides[axis];
  return range;
}

}  // namespace outspan

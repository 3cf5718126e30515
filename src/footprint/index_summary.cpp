#include "footprint/index_summary.hpp"

#include <cstring>

namespace outspan {
namespace {

/// A summary takes at most two mebibytes, and bounds a piece to within a small part of its size.
constexpr std::uint64_t kMostGranules = 1 << 16, kLeastPerGranule = 8;

template <class T>
Extremes scan(const std::byte* start, std::uint64_t count, std::uint64_t period) {
  auto low = std::numeric_limits<T>::max(), high = std::numeric_limits<T>::min();
  const auto take = [&](std::uint64_t offset) {
    T value;
    std::memcpy(&value, start + offset, sizeof value);
    low = std::min(low, value);
    high = std::max(high, value);
  };
  std::uint64_t index = 0;
  // A run of constant length and step is vectorised even by a cautious compiler.
  for (constexpr std::uint64_t kRun = 64; period == sizeof(T) && index + kRun <= count; index += kRun) {
    for (std::uint64_t i = 0; i < kRun; ++i) take((index + i) * sizeof(T));
  }
  for (; index < count; ++index) take(index * period);
  return {low, high};
}

}  // namespace

std::uint64_t Indices::per_granule() const {
  return std::max(divide_up(count, kMostGranules), kLeastPerGranule);
}

ByteRange Indices::bytes_of(Extent granules) const {
  const auto last = std::min(granules.end * per_granule(), count) - 1;
  return {first + granules.begin * per_granule() * period, first + last * period + bytes};
}

Extent Indices::starting_in(ByteRange range) const {
  const auto before = [this](std::uint64_t offset) {
    return std::min(divide_up(std::max(offset, first) - first, per_granule() * period), granules());
  };
  return {before(range.begin), before(range.end)};
}

Extremes extremes_of(const Indices& indices, std::uint64_t granule, const std::byte* array) {
  const auto before = granule * indices.per_granule();
  const auto as = [&]<class T>(T) {
    return scan<T>(array + indices.first + before * indices.period,
                   std::min(indices.per_granule(), indices.count - before), indices.period);
  };
  switch (indices.bytes) {
    case 1: return indices.is_signed ? as(std::int8_t{}) : as(std::uint8_t{});
    case 2: return indices.is_signed ? as(std::int16_t{}) : as(std::uint16_t{});
    case 4: return indices.is_signed ? as(std::int32_t{}) : as(std::uint32_t{});
    default: return as(std::int64_t{});
  }
}

IndexSummary::IndexSummary(const Indices& indices, const std::vector<Extremes>& granules,
                           std::uint64_t serial)
    : indices_(indices), serial_(serial), tree_(granules.size()) {
  tree_.insert(tree_.end(), granules.begin(), granules.end());
  for (auto node = granules.size(); node-- > 1;) tree_[node] = tree_[2 * node] | tree_[2 * node + 1];
}

std::optional<Extremes> IndexSummary::over(ByteRange range) const {
  const auto& [array, first, period, count, bytes, is_signed] = indices_;
  if (range.end < first + bytes) return std::nullopt;
  const auto begin = divide_up(std::max(range.begin, first) - first, period);
  const auto end = std::min((range.end - first - bytes) / period + 1, count);
  if (begin >= end) return std::nullopt;
  Extremes found;
  const auto leaves = tree_.size() / 2, size = indices_.per_granule();
  for (auto left = leaves + begin / size, right = leaves + divide_up(end, size); left < right;
       left /= 2, right /= 2) {
    if (left % 2 == 1) found = found | tree_[left++];
    if (right % 2 == 1) found = found | tree_[--right];
  }
  return found;
}

}  // namespace outspan

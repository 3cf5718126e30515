#pragma once
#include <map>
#include <memory>
#include <optional>
#include <span>

#include "base/launch.hpp"

namespace outspan {

/// Integers in an array: `count` of them, the first at `first`, each `period` bytes after the last.
/// They are summarised in granules of neighbours.
struct Indices {
  ArrayId array{};
  std::uint64_t first = 0, period = 1, count = 0;
  std::uint32_t bytes = 1;
  bool is_signed = true;  ///< Those of eight bytes are.

  std::uint64_t per_granule() const;
  std::uint64_t granules() const { return divide_up(count, per_granule()); }
  ByteRange bytes_of(Extent granules) const;
  /// The granules whose first byte lies in `range`.
  Extent starting_in(ByteRange range) const;
  auto operator<=>(const Indices&) const = default;
};

/// The least and the greatest of some numbers.
struct Extremes {
  std::int64_t low = std::numeric_limits<std::int64_t>::max(),
               high = std::numeric_limits<std::int64_t>::min();

  Extremes operator|(Extremes other) const { return {std::min(low, other.low), std::max(high, other.high)}; }
};

/// `array` is where the array's byte 0 lies.
Extremes extremes_of(const Indices& indices, std::uint64_t granule, const std::byte* array);

/// The extremes of each granule, as the array was at one time.
class IndexSummary {
public:
  /// No other summary of the context has this `serial`.
  IndexSummary(const Indices& indices, const std::vector<Extremes>& granules, std::uint64_t serial);

  const Indices& indices() const { return indices_; }
  std::uint64_t serial() const { return serial_; }
  /// Of at least the integers that lie within `range`; nothing if none does.
  std::optional<Extremes> over(ByteRange range) const;

private:
  Indices indices_;
  std::uint64_t serial_;
  std::vector<Extremes> tree_;  // node n covers 2n and 2n + 1, and the granules are its second half
};

using SummaryPtr = std::shared_ptr<const IndexSummary>;

}  // namespace outspan

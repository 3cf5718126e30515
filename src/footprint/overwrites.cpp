#include "footprint/overwrites.hpp"

#include <algorithm>
#include <tuple>

#include "base/packing.hpp"

namespace outspan::footprint {
namespace {

auto spacing_of(const Stores& stores) {
  const auto& [first, along, across] = stores.starts;
  return std::tuple(along.step, along.count, across.step, across.count, stores.view.begin, stores.view.end);
}

/// Nothing if it has gaps both ways, or lies far outside any array.
std::optional<Strip> strip_of(const Stores& stores) {
  auto [first, along, across] = stores.starts;
  auto width = stores.bytes;
  if (along.count == 1 || width >= along.step) {
    width += (along.count - 1) * along.step;
  } else if (across.count == 1) {
    across = along;
  } else {
    return std::nullopt;
  }
  if (std::max({magnitude(first), width, across.step * across.count}) > power_of_two(60)) return std::nullopt;
  return Strip{static_cast<std::int64_t>(first), static_cast<std::uint64_t>(width),
               static_cast<std::uint64_t>(across.step), static_cast<std::uint64_t>(across.count)};
}

}  // namespace

Region overwritten_by(std::vector<Stores> stores) {
  std::ranges::sort(stores, {},
                    [](const Stores& one) { return std::pair(spacing_of(one), one.starts.first); });
  Region all;
  for (auto next = stores.begin(); next != stores.end();) {
    auto joined = *next;
    for (++next; next != stores.end() && spacing_of(*next) == spacing_of(joined) &&
                 next->starts.first <= joined.starts.first + joined.bytes;
         ++next)
      joined.bytes = std::max(joined.bytes, next->starts.first - joined.starts.first + next->bytes);
    const auto strip = strip_of(joined);
    if (strip && (strip->rows == 1 || strip->width >= strip->pitch || is_worth_packing(*strip)))
      all.add(Region::of({*strip}) & joined.view);
  }
  return all;
}

}  // namespace outspan::footprint

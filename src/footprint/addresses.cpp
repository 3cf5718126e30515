#include "footprint/addresses.hpp"

#include <algorithm>
#include <set>

namespace outspan::footprint {
namespace {

constexpr Symbol kUnits{~0U};
constexpr std::size_t kMostPivots = 3, kMostPitches = 3;
constexpr Wide kMostPivotValues = 3, kLeastPivotFactor = 1024, kLeastPitch = 192;
constexpr std::uint64_t kEffortOnRows = 50'000;

/// The same form modulo `pitch`, with the smallest factors.
Form column_of(const Form& offset, Wide pitch) {
  return offset.mapped(
      [pitch](Wide number) { return number - floor_quotient(2 * number + pitch, 2 * pitch) * pitch; });
}

}  // namespace

System confined(System system, const Bounds& bounds) {
  for (const auto& [symbol, range] : bounds) {
    if (system.has(symbol)) system.bound(symbol, range);
  }
  return system;
}

Shadow::Shadow(System system, const Form& form, const std::vector<Symbol>& kept)
    : system_(std::move(system)), origin_(form.constant()), unit_(form.common_factor()) {
  const auto step = std::max<Wide>(unit_, 1);
  const auto units = (form - origin_).mapped([&](Wide number) { return number / step; });
  // It comes from a 64-bit address.
  const auto farthest = (power_of_two(65) + magnitude(origin_)) / step;
  system_.bound(kUnits, {-farthest, farthest});
  system_.require(units - kUnits);
  system_.require(Form(kUnits) - units);
  system_.project([&](Symbol symbol) { return symbol == kUnits || std::ranges::count(kept, symbol) > 0; });
}

Shadow::Shadow(Interval range) { system_.bound(kUnits, range); }

std::optional<Interval> Shadow::within(const Bounds& bounds) const {
  const auto units = range_of(kUnits, bounds);
  return units ? std::optional(Interval{origin_ + unit_ * units->low, origin_ + unit_ * units->high})
               : std::nullopt;
}

std::optional<Interval> Shadow::range_of(Symbol kept, const Bounds& bounds) const {
  return confined(system_, bounds).bounds_of(kept);
}

void Addresses::add(const Facts& facts, Case one, std::vector<Symbol> kept) {
  auto terms = one.value.terms();
  std::erase_if(terms, [&](const Form::Term& term) {
    const auto& known = facts[term.symbol];
    return !known.is_quotient || known.wraps_at || magnitude(term.factor) < kLeastPivotFactor;
  });
  std::ranges::stable_sort(terms, std::greater(),
                           [](const Form::Term& term) { return magnitude(term.factor); });
  std::vector<Symbol> pivots;
  for (const auto& term : terms | std::views::take(kMostPivots))
    pivots.push_back(kept.emplace_back(term.symbol));
  ways_.push_back({Shadow(one.system, one.value, kept), std::move(pivots)});
  pending_.emplace_back(std::move(one), std::move(kept));
}

void Addresses::give_up() {
  ways_ = {{Shadow({view_.begin, view_.end})}};
  pending_.clear();
}

void Addresses::find_rows(const Bounds& smallest) {
  const auto cases = std::exchange(pending_, {});
  const auto last_effort = effort_so_far() + kEffortOnRows;
  const Wide extent = hull({}).size();
  // Where a flat index was taken apart, a pitch may only show as what two factors have in common.
  std::set<Wide> factors, candidates;
  for (const auto& [one, kept] : cases) {
    for (const auto& term : one.value.terms()) factors.insert(magnitude(term.factor));
  }
  for (const auto one : factors) {
    for (const auto other : factors) {
      if (const auto pitch = common_divisor(one, other); pitch >= kLeastPitch && pitch < extent)
        candidates.insert(pitch);
    }
  }
  for (const auto pitch : candidates) {
    if (pitches_.size() == kMostPitches || effort_so_far() > last_effort) break;
    try {
      std::vector<Shadow> columns;
      for (const auto& [one, kept] : cases) {
        const auto own = columns.emplace_back(one.system, column_of(one.value, pitch), kept).within(smallest);
        if (own && 4 * (own->high - own->low + bytes_) > 3 * pitch) columns.clear();
        if (columns.empty()) break;
      }
      for (std::size_t i = 0; i < columns.size(); ++i) ways_[i].columns.emplace(pitch, std::move(columns[i]));
      if (!columns.empty()) pitches_.push_back(pitch);
    } catch (const Overflow&) {
      continue;
    }
  }
}

std::optional<Interval> Addresses::offsets(const Bounds& bounds) const {
  std::optional<Interval> all;
  for (const auto& way : ways_) {
    if (const auto own = way.offset.within(bounds)) all = all.value_or(*own) | *own;
  }
  return all;
}

ByteRange Addresses::clipped(Interval offsets) const {
  const auto inside = [this](Wide offset) {
    return static_cast<std::uint64_t>(std::clamp<Wide>(offset, view_.begin, view_.end));
  };
  return {inside(offsets.low), inside(offsets.high + bytes_)};
}

ByteRange Addresses::hull(const Bounds& bounds) const {
  const auto all = offsets(bounds);
  return all ? clipped(*all) : ByteRange{};
}

void Addresses::add_parts(const Way& way, Bounds& bounds, std::size_t pivot, std::vector<Part>& parts) {
  if (pivot == way.pivots.size()) {
    if (const auto offsets = way.offset.within(bounds)) parts.push_back({&way, bounds, *offsets});
    return;
  }
  const auto values = way.offset.range_of(way.pivots[pivot], bounds);
  if (!values) return;
  if (values->high - values->low >= kMostPivotValues) return add_parts(way, bounds, pivot + 1, parts);
  for (auto value = values->low; value <= values->high; ++value) {
    bounds.emplace_back(way.pivots[pivot], Interval{value, value});
    add_parts(way, bounds, pivot + 1, parts);
    bounds.pop_back();
  }
}

/// The part's hull, unless its columns leave gaps. It may reach beyond that by less than a row.
Strip Addresses::rows_of(const Part& part, Wide pitch) const {
  const auto hull = clipped(part.offsets);
  const auto columns = part.way->columns.at(pitch).within(part.bounds);
  if (!columns || hull.empty()) return {};
  const auto width = columns->high - columns->low + bytes_;
  if (width >= pitch) return Strip::of(hull);
  const auto first = floor_quotient(Wide{hull.begin} - columns->low - width, pitch) + 1;
  const auto last = floor_quotient(Wide{hull.end} - 1 - columns->low, pitch);
  if (last < first) return {};
  return {static_cast<std::int64_t>(first * pitch + columns->low), static_cast<std::uint64_t>(width),
          static_cast<std::uint64_t>(pitch), static_cast<std::uint64_t>(last - first + 1)};
}

Addresses::Touched Addresses::touched(const Bounds& bounds) const {
  std::vector<Part> parts;
  auto own = bounds;
  for (const auto& way : ways_) add_parts(way, own, 0, parts);
  Touched result;
  if (parts.empty()) return result;

  const auto& largest =
      *std::ranges::max_element(parts, {}, [this](const Part& part) { return clipped(part.offsets).size(); });
  auto best = Strip::of(clipped(largest.offsets));
  for (const auto pitch : pitches_) {
    const auto rows = rows_of(largest, pitch);
    if (is_worth_packing(rows) && rows.rows * rows.width < best.rows * best.width) best = rows;
  }
  result.pitch = best.pitch;
  for (const auto& part : parts) {
    const auto hull = clipped(part.offsets);
    if (result.pitch == 0) {
      result.bytes.add(hull);
      continue;
    }
    const auto strip = &part == &largest ? best : rows_of(part, result.pitch);
    const auto rows = Region::of({strip});
    result.bytes.add(strip.begin >= 0 && hull.contains(strip.hull()) ? rows : rows & hull);
  }
  return result;
}

std::pair<Wide, Wide> Addresses::spacing() const {
  const auto origin = ways_.empty() ? 0 : ways_.front().offset.origin();
  Wide unit = 0;
  for (const auto& way : ways_)
    unit = common_divisor(common_divisor(way.offset.unit(), unit), way.offset.origin() - origin);
  return {origin, unit};
}

}  // namespace outspan::footprint

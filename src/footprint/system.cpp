#include "footprint/system.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace outspan::footprint {
namespace {

/// Elimination can square the number of inequalities.
constexpr std::size_t kMostRows = 96;

thread_local std::uint64_t effort = 0;

}  // namespace

std::uint64_t effort_so_far() { return effort; }

void System::bound(Symbol symbol, Interval range) {
  auto& known = ranges_.try_emplace(symbol, range).first->second;
  known = known & range;
  is_contradictory_ |= known.empty();
}

Interval System::range_of(const Form& form) const {
  Interval range{form.constant(), form.constant()};
  for (const auto& [symbol, factor] : form.terms()) range = range + ranges_.at(symbol).scaled(factor);
  return range;
}

void System::require(const Form& form) {
  if (is_contradictory_) return;
  ++effort;
  try {
    const auto range = range_of(form);
    is_contradictory_ = range.high < 0;
    if (range.low >= 0 || is_contradictory_) return;
  } catch (const Overflow&) {
    is_exact_ = false;
    return;
  }
  const auto divisor = form.common_factor();
  auto row = divisor == 1 ? form : form.mapped([&](Wide number) { return floor_quotient(number, divisor); });
  if (row.terms().size() == 1) {
    const auto [symbol, sign] = row.terms()[0];
    const auto known = ranges_.at(symbol);
    return bound(symbol,
                 sign > 0 ? Interval{-row.constant(), known.high} : Interval{known.low, row.constant()});
  }
  const auto parallel = std::ranges::find(rows_, row.terms(), &Form::terms);
  if (parallel != rows_.end()) {
    if (row.constant() < parallel->constant()) *parallel = std::move(row);
  } else if (rows_.size() < kMostRows) {
    rows_.push_back(std::move(row));
  } else {
    is_exact_ = false;
  }
}

void System::substitute(Symbol symbol, const Form& replacement) {
  const auto range = ranges_.at(symbol);
  auto rows = std::exchange(rows_, {});
  rows.insert(rows.end(), {Form(symbol) - range.low, Form(range.high) - symbol});
  for (const auto& row : rows) {
    try {
      require(row.with(symbol, replacement));
    } catch (const Overflow&) {
      is_exact_ = false;
    }
  }
  ranges_.erase(symbol);
}

/// Replaces the symbols that have one value left, which lets more inequalities be rounded.
void System::revise() {
  for (bool changed = true; changed && !is_contradictory_;) {
    changed = false;
    for (auto row : std::exchange(rows_, {})) {
      for (const auto& [symbol, range] : ranges_) {
        if (range.low != range.high || row.factor_of(symbol) == 0) continue;
        row = row.with(symbol, range.low);  // It fits: the row's whole range did.
        changed = true;
      }
      require(row);
    }
  }
}

void System::eliminate(Symbol symbol) {
  const auto range = ranges_.at(symbol);
  std::vector<Form> lower, upper;
  for (auto& row : std::exchange(rows_, {})) {
    const auto factor = row.factor_of(symbol);
    (factor > 0 ? lower : factor < 0 ? upper : rows_).push_back(std::move(row));
  }
  const auto combine = [&](const auto& make_row) {
    try {
      require(make_row());
    } catch (const Overflow&) {
      is_exact_ = false;
    }
  };
  for (const auto& row : lower) combine([&] { return row.with(symbol, range.high); });
  for (const auto& row : upper) combine([&] { return row.with(symbol, range.low); });
  for (const auto& below : lower) {
    for (const auto& above : upper) {
      const auto a = below.factor_of(symbol), b = -above.factor_of(symbol), divisor = common_divisor(a, b);
      combine([&] { return (below * (b / divisor)).plus(above, a / divisor); });
    }
  }
  ranges_.erase(symbol);
}

void System::project(const std::function<bool(Symbol)>& keep) {
  is_exact_ = false;
  while (true) {
    revise();
    if (is_contradictory_) return;
    // A symbol whose factors are all 1 on one side goes without gaining a point, so those go first.
    std::optional<Symbol> best;
    std::pair<bool, std::size_t> least_cost;
    for (const auto& [symbol, range] : ranges_) {
      if (keep(symbol)) continue;
      std::array<std::size_t, 2> counts{};
      std::array<bool, 2> is_coarse{};
      for (const auto& row : rows_) {
        const auto factor = row.factor_of(symbol);
        counts[factor > 0 ? 1 : 0] += factor != 0 ? 1 : 0;
        is_coarse[factor > 0 ? 1 : 0] |= magnitude(factor) > 1;
      }
      const std::pair cost{is_coarse[0] && is_coarse[1], counts[0] * counts[1]};
      if (!best || cost < least_cost) best = symbol, least_cost = cost;
    }
    if (!best) return;
    eliminate(*best);
  }
}

bool System::is_empty() const {
  if (is_contradictory_ || rows_.empty()) return is_contradictory_;
  auto copy = *this;
  copy.project([](Symbol) { return false; });
  return copy.is_contradictory_;
}

std::optional<Interval> System::bounds_of(Symbol symbol) && {
  project([symbol](Symbol other) { return other == symbol; });
  return is_contradictory_ ? std::nullopt : std::optional(ranges_.at(symbol));
}

/// Two symbols that appear only as fine + ratio * coarse can be one, if fine covers the gaps of coarse.
bool System::merge_two_symbols(Form& form) {
  std::vector<Form*> uses{&form};
  for (auto& row : rows_) uses.push_back(&row);
  for (const auto* use : uses) {
    for (const auto [fine, fine_factor] : use->terms()) {
      for (const auto [coarse, coarse_factor] : use->terms()) {
        if (fine == coarse || coarse_factor % fine_factor != 0) continue;
        const auto ratio = coarse_factor / fine_factor;
        auto& range = ranges_.at(fine);
        const auto agrees = [&, fine = fine, coarse = coarse](const Form* other) {
          return other->factor_of(coarse) == checked_product(other->factor_of(fine), ratio);
        };
        if (magnitude(ratio) > range.high - range.low + 1 || !std::ranges::all_of(uses, agrees)) continue;
        range = range + ranges_.at(coarse).scaled(ratio);
        ranges_.erase(coarse);
        for (auto* other : uses) *other = other->with(coarse, 0);
        return true;
      }
    }
  }
  return false;
}

std::optional<Lattice> System::values_of(Form form) const {
  auto copy = *this;
  try {
    do {
      copy.revise();
      if (copy.is_contradictory_) return std::nullopt;
      for (const auto& [symbol, range] : copy.ranges_) {
        if (range.low == range.high) form = form.with(symbol, range.low);
      }
    } while (copy.merge_two_symbols(form));
    if (!copy.is_exact_ || !copy.rows_.empty() || form.terms().size() > 2) return std::nullopt;
    std::vector<Lattice::Direction> directions;
    for (const auto& [symbol, factor] : form.terms()) {
      const auto range = copy.ranges_.at(symbol);
      directions.push_back({magnitude(factor), range.high - range.low + 1});
    }
    std::ranges::sort(directions, {}, &Lattice::Direction::step);
    directions.resize(2, {directions.empty() ? 1 : directions.back().step});
    return Lattice{copy.range_of(form).low, directions[0], directions[1]};
  } catch (const Overflow&) {
    return std::nullopt;
  }
}

}  // namespace outspan::footprint

#pragma once
#include <functional>
#include <map>
#include <optional>

#include "footprint/form.hpp"

namespace outspan::footprint {

/// The values `first` plus up to `count` - 1 steps along, plus likewise across; 0 < along.step <=
/// across.step.
struct Lattice {
  struct Direction {
    Wide step = 1, count = 1;
  };
  Wide first = 0;
  Direction along, across;
};

/// The integer points that satisfy linear inequalities.
///
/// Elimination follows Fourier and Motzkin, and rounds each inequality to the integers. It may gain points
/// but never loses one, so bounds err large and "empty" is certain.
class System {
public:
  /// Every symbol must be bounded before an inequality names it. Bounding it again narrows it.
  void bound(Symbol symbol, Interval range);
  /// Adds `form` >= 0.
  void require(const Form& form);
  void substitute(Symbol symbol, const Form& replacement);

  bool has(Symbol symbol) const { return ranges_.contains(symbol); }
  /// Whether no inequality was dropped and nothing eliminated.
  bool is_exact() const { return is_exact_; }

  /// Eliminates every symbol that `keep` rejects.
  void project(const std::function<bool(Symbol)>& keep);
  bool is_empty() const;
  /// Nothing if there are no points.
  std::optional<Interval> bounds_of(Symbol symbol) const& { return System(*this).bounds_of(symbol); }
  std::optional<Interval> bounds_of(Symbol symbol) &&;

  /// All the values that `form` takes, if they are proven to be a lattice with none missing.
  std::optional<Lattice> values_of(Form form) const;

private:
  Interval range_of(const Form& form) const;
  void revise();
  void eliminate(Symbol symbol);
  bool merge_two_symbols(Form& form);

  std::map<Symbol, Interval> ranges_;
  std::vector<Form> rows_;  // each of at least two symbols
  bool is_contradictory_ = false, is_exact_ = true;
};

/// The inequalities that this thread has handled so far: a measure of work that is the same in every run.
std::uint64_t effort_so_far();

}  // namespace outspan::footprint

#pragma once
#include "footprint/facts.hpp"
#include "footprint/system.hpp"

namespace outspan::footprint {

/// One way in which a formula can hold.
struct Case {
  System system;
  Form value;  ///< In the system's symbols.
  /// Whether every point of the system really occurs.
  bool is_exact = true;
  /// Set if `value` depends on a wrap that may or may not happen, at that line.
  std::optional<std::uint32_t> wraps_at;
};

/// Cases that together cover every way in which `condition` holds, each with what `value` is then.
/// Beyond a few dozen, further alternatives are not told apart.
std::vector<Case> cases_of(const Facts& facts, FormulaId condition, const Form& value);

/// Never false for a condition that can hold.
inline bool is_possible(const Facts& facts, FormulaId condition) {
  return !cases_of(facts, condition, 0).empty();
}

}  // namespace outspan::footprint

#include "footprint/form.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace outspan::footprint {
namespace {

/// Leaves room for the unchecked negations and small sums that follow a checked operation.
Wide checked(bool overflowed, Wide result) {
  if (overflowed || result >= power_of_two(124) || result <= -power_of_two(124)) throw Overflow();
  return result;
}

}  // namespace

Wide checked_sum(Wide a, Wide b) {
  Wide sum = 0;
  const bool overflowed = __builtin_add_overflow(a, b, &sum);
  return checked(overflowed, sum);
}

Wide checked_product(Wide a, Wide b) {
  Wide product = 0;
  const bool overflowed = __builtin_mul_overflow(a, b, &product);
  return checked(overflowed, product);
}

Wide floor_quotient(Wide dividend, Wide divisor) {
  if (divisor == 1) return dividend;
  return dividend / divisor - (dividend % divisor < 0 ? 1 : 0);
}

Wide common_divisor(Wide a, Wide b) {
  while (b != 0 && magnitude(b) != 1) a = std::exchange(b, a % b);
  return b == 0 ? magnitude(a) : 1;
}

Interval Interval::scaled(Wide factor) const {
  const auto a = checked_product(low, factor), b = checked_product(high, factor);
  return {std::min(a, b), std::max(a, b)};
}

Interval Interval::operator&(const Interval& other) const {
  return {std::max(low, other.low), std::min(high, other.high)};
}

Interval Interval::operator|(const Interval& other) const {
  return {std::min(low, other.low), std::max(high, other.high)};
}

Interval Interval::of_type(unsigned bits, bool is_signed) {
  const Wide low = is_signed ? -power_of_two(bits - 1) : 0;
  return {low, low + power_of_two(bits) - 1};
}

Wide Form::factor_of(Symbol symbol) const {
  const auto found = std::ranges::find(terms_, symbol, &Term::symbol);
  return found == terms_.end() ? 0 : found->factor;
}

Wide Form::common_factor() const {
  Wide divisor = 0;
  for (const auto& term : terms_) divisor = common_divisor(term.factor, divisor);
  return divisor;
}

Form Form::plus(const Form& other, Wide times) const {
  Form sum(checked_sum(constant_, checked_product(other.constant_, times)));
  sum.terms_.reserve(terms_.size() + other.terms_.size());
  auto mine = terms_.begin();
  for (auto [symbol, factor] : other.terms_) {
    for (; mine != terms_.end() && mine->symbol < symbol; ++mine) sum.terms_.push_back(*mine);
    factor = checked_product(factor, times);
    if (mine != terms_.end() && mine->symbol == symbol) factor = checked_sum(factor, (mine++)->factor);
    if (factor != 0) sum.terms_.push_back({symbol, factor});
  }
  sum.terms_.insert(sum.terms_.end(), mine, terms_.end());
  return sum;
}

Form Form::with(Symbol symbol, const Form& replacement) const {
  const auto factor = factor_of(symbol);
  return factor == 0 ? *this : plus(replacement - symbol, factor);
}

}  // namespace outspan::footprint

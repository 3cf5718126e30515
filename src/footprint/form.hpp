#pragma once
#include <compare>
#include <cstdint>
#include <exception>
#include <vector>

#include "base/ids.hpp"

namespace outspan::footprint {

using Wide = __int128_t;

/// Thrown by arithmetic whose result does not fit. Whoever catches it settles for knowing less.
struct Overflow : std::exception {};

Wide checked_sum(Wide a, Wide b);
Wide checked_product(Wide a, Wide b);
/// Rounds down; divisor > 0.
Wide floor_quotient(Wide dividend, Wide divisor);
Wide common_divisor(Wide a, Wide b);
constexpr Wide magnitude(Wide number) { return number < 0 ? -number : number; }
constexpr Wide power_of_two(unsigned exponent) { return Wide{1} << exponent; }

/// The integers from `low` to `high`, both included.
struct Interval {
  Wide low = 0, high = 0;

  bool empty() const { return low > high; }
  bool contains(const Interval& other) const { return low <= other.low && other.high <= high; }
  Interval scaled(Wide factor) const;
  Interval operator+(const Interval& other) const {
    return {checked_sum(low, other.low), checked_sum(high, other.high)};
  }
  Interval operator&(const Interval& other) const;
  /// The least interval that holds both; neither is empty.
  Interval operator|(const Interval& other) const;

  /// What an integer of this width can hold.
  static Interval of_type(unsigned bits, bool is_signed);
};

/// An unknown integer.
enum class Symbol : std::uint32_t {};

/// A constant plus multiples of symbols.
class Form {
public:
  struct Term {
    Symbol symbol{};
    Wide factor = 0;
    auto operator<=>(const Term&) const = default;
  };

  Form(Wide constant = 0) : constant_(constant) {}
  Form(Symbol symbol) : terms_{{symbol, 1}} {}

  /// In ascending order of symbol, and no factor is zero.
  const std::vector<Term>& terms() const { return terms_; }
  Wide constant() const { return constant_; }
  bool is_constant() const { return terms_.empty(); }
  Wide factor_of(Symbol symbol) const;
  /// Of the factors; 0 for a constant.
  Wide common_factor() const;

  Form plus(const Form& other, Wide times) const;
  Form operator+(const Form& other) const { return plus(other, 1); }
  Form operator-(const Form& other) const { return plus(other, -1); }
  Form operator*(Wide factor) const { return Form().plus(*this, factor); }
  Form with(Symbol symbol, const Form& replacement) const;
  /// Applies `change` to the constant and to each factor.
  template <class Change>
  Form mapped(Change change) const {
    Form result(change(constant_));
    for (const auto& [symbol, factor] : terms_) {
      if (const Wide changed = change(factor); changed != 0) result.terms_.push_back({symbol, changed});
    }
    return result;
  }

  auto operator<=>(const Form&) const = default;

private:
  std::vector<Term> terms_;
  Wide constant_ = 0;
};

}  // namespace outspan::footprint

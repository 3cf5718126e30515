#pragma once
#include <outspan/polyglot.h>

#include <cmath>

/// What a JavaScript number holds, for both addons.
namespace binding {

constexpr std::int64_t kLargestSafeInteger = (std::int64_t{1} << 53) - 1;

inline bool is_safe(std::int64_t integer) {
  return -kLargestSafeInteger <= integer && integer <= kLargestSafeInteger;
}

/// A whole number is an integer, except for -0, which would lose its sign.
inline outspan_value value_of_number(double number) {
  if (!(std::abs(number) <= kLargestSafeInteger)) return outspan_real(number);
  const auto integer = static_cast<std::int64_t>(number);
  const bool is_whole = static_cast<double>(integer) == number && (integer != 0 || !std::signbit(number));
  return is_whole ? outspan_integer(integer) : outspan_real(number);
}

}  // namespace binding

#include "base/narrow_float.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace outspan {
namespace {

constexpr unsigned kSign = 0x8000, kNan = 0x7fff;

double power_of_two(int exponent) { return std::bit_cast<double>(std::uint64_t{1023U + exponent} << 52); }

unsigned infinity(unsigned fraction_bits) { return kNan >> fraction_bits << fraction_bits; }

/// Of the last bit of a subnormal number.
int least_exponent(unsigned fraction_bits) {
  return 2 - (1 << (14 - fraction_bits)) - static_cast<int>(fraction_bits);
}

}  // namespace

// Each step of the exponent above the subnormal numbers' takes 2^fraction_bits codes.
double NarrowFloat::decode(std::uint16_t bits) const {
  const unsigned size = bits & ~kSign, steps = std::max(size >> fraction_bits, 1U) - 1;
  auto number = (size - (steps << fraction_bits)) *
                power_of_two(least_exponent(fraction_bits) + static_cast<int>(steps));
  if (size >= infinity(fraction_bits)) number = size == infinity(fraction_bits) ? INFINITY : NAN;
  return (bits & kSign) != 0 ? -number : number;
}

std::uint16_t NarrowFloat::encode(double number) const {
  if (std::isnan(number)) return kNan;
  const double size = std::min(std::abs(number), 0x1p128);
  const int least = least_exponent(fraction_bits);
  const int last_bit = std::max(
      static_cast<int>(std::bit_cast<std::uint64_t>(size) >> 52) - 1023 - static_cast<int>(fraction_bits),
      least);
  const auto code = (static_cast<unsigned>(last_bit - least) << fraction_bits) +
                    static_cast<unsigned>(std::rint(size * power_of_two(-last_bit)));
  return static_cast<std::uint16_t>(std::min(code, infinity(fraction_bits)) |
                                    (std::signbit(number) ? kSign : 0));
}

}  // namespace outspan

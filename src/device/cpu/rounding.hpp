#pragma once
#include <optional>

#include "device/cpu/number.hpp"
#include "ptx/program.hpp"

/// Rounding other than to nearest, without touching the processor's mode.
namespace outspan::cpu {

/// A result that was rounded to nearest, and where the exact one lies.
struct Nearest {
  Number bits;
  Number is_too_low, is_too_high;
  Number is_negative = bits.has_sign();

  Number rounded(ptx::Rounding rounding) const;
};

/// An arithmetic operation or a conversion to a float of `bits` bits, rounded to nearest.
Number to_nearest(ptx::Op op, unsigned bits, const std::vector<Number>& operands);

/// The same in another direction. Without AVX-512 there is nothing for products, quotients and roots of
/// doubles, nor for integers of 64 bits.
std::optional<Number> directed(ptx::Op op, unsigned bits, ptx::Rounding rounding,
                               const std::vector<Number>& operands);

/// a * b + c for floats, where a is in [0, 1], b is an integer and |b| <= |c| / 2. This is how expf finds its
/// exponent.
Number directed_small_step(ptx::Rounding rounding, Number a, Number b, Number c);

/// A sum or a multiply-add of floats, which takes the odd neighbour when it is not exact. To round that again
/// to fewer bits is like rounding once.
Number to_odd(ptx::Op op, const std::vector<Number>& operands);

}  // namespace outspan::cpu

#include "device/cpu/division.hpp"

#include <bit>

namespace outspan::cpu {
namespace {

constexpr std::uint64_t kLowWord = 0xffffffff;

bool is_power_of_two(Number vector) {
  auto* first = LLVMIsConstant(vector) != 0 ? LLVMGetAggregateElement(vector, 0) : nullptr;
  if (first == nullptr || LLVMIsAConstantInt(first) == nullptr) return false;
  const std::uint64_t number = LLVMConstIntGetZExtValue(first);
  return std::has_single_bit(number) && Ir{vector} == Ir{vector.like(number)};
}

/// Of a double in [0, 2^64).
Number whole_part(Number x) {
  if (has_avx512()) return x.to_integer(64, false);
  const auto bits = x.as_integer(), digits = (bits << 11) | bits.sign_bit();
  const auto shift = bits.like(1023 + 63) - (bits >> 52);
  return (shift < 64).select(digits >> (shift & 63), bits.like(0));
}

/// Each estimate errs low by less than 2^-49 of itself, so the second leaves at most one unit.
Number long_quotient(Number a, Number b) {
  const auto real_divisor = b.to_float(64, false), reciprocal = real_divisor.like(1 - 0x1p-50) / real_divisor;
  const auto first = whole_part(a.to_float(64, false) * reciprocal), rest = a - first * b;
  const auto second = whole_part(rest.to_float(64, false) * reciprocal);
  return first + second + (rest - second * b >= b).resized(64);
}

Number negated_if(Number condition, Number x) { return condition.select(x.like(0) - x, x); }

/// The divisor is neither 0 nor a signed -1.
Number quotient_of(Number a, Number b, bool is_signed) {
  const bool is_left_to_llvm =
      a.lanes() <= 1 || (a.bits() < 64 ? LLVMIsConstant(b) != 0 : is_power_of_two(b));
  if (is_left_to_llvm) return a.apply(is_signed ? LLVMSDiv : LLVMUDiv, b);
  // A double holds the quotient of 32-bit numbers closely enough for truncation to be exact.
  if (a.bits() < 64)
    return (a.to_float(64, is_signed) / b.to_float(64, is_signed)).to_integer(a.bits(), is_signed);
  if (!is_signed) return long_quotient(a, b);
  return negated_if((a ^ b).has_sign(),
                    long_quotient(negated_if(a.has_sign(), a), negated_if(b.has_sign(), b)));
}

}  // namespace

Number high_product(Number a, Number b, bool is_signed) {
  const unsigned bits = a.bits();
  if (bits < 64 || a.lanes() == 0)
    return (a.resized(2 * bits, is_signed) * b.resized(2 * bits, is_signed) >> bits).resized(bits);
  const auto inner = (a >> 32) * (b & kLowWord) + ((a & kLowWord) * (b & kLowWord) >> 32);
  const auto outer = (a & kLowWord) * (b >> 32) + (inner & kLowWord);
  const auto high = (a >> 32) * (b >> 32) + (inner >> 32) + (outer >> 32);
  return is_signed ? high - a.has_sign().select(b, b.like(0)) - b.has_sign().select(a, a.like(0)) : high;
}

Number divide(Number a, Number b, bool is_signed, bool wants_remainder) {
  // The two divisors that can trap are replaced by 1.
  const auto by_zero = b.equals(0), negates = is_signed ? b.equals(-1) : by_zero;
  const auto divisor = (by_zero | negates).select(b.like(1), b);
  const auto quotient = quotient_of(a, divisor, is_signed);
  return by_zero.select(a.like(-1), wants_remainder ? a - quotient * divisor
                                    : is_signed     ? negated_if(negates, quotient)
                                                    : quotient);
}

}  // namespace outspan::cpu

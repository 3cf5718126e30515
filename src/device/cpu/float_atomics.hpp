#pragma once
#include <bit>
#include <cmath>

#include "base/narrow_float.hpp"
#include "ptx/program.hpp"

/// What the floating-point atomics that a processor lacks make of the bits in memory.
namespace outspan::cpu {

inline std::uint32_t flushed_sum(std::uint32_t old, std::uint32_t operand) {
  const auto flushed = [](std::uint32_t bits) { return (bits & 0x7f800000) == 0 ? bits & 0x80000000 : bits; };
  return flushed(std::bit_cast<std::uint32_t>(std::bit_cast<float>(flushed(old)) +
                                              std::bit_cast<float>(flushed(operand))));
}

/// On each of `count` packed halves or bfloat16 numbers.
inline std::uint64_t narrow_update(ptx::AtomicOp operation, std::uint64_t old, std::uint64_t operand,
                                   unsigned count) {
  using ptx::AtomicOp;
  const bool adds = operation == AtomicOp::HalfAdd || operation == AtomicOp::BfloatAdd;
  const bool is_min = operation == AtomicOp::HalfMin || operation == AtomicOp::BfloatMin;
  const auto format = operation < AtomicOp::BfloatAdd ? kHalfFloat : kBrainFloat;
  std::uint64_t result = 0;
  for (unsigned shift = 0; shift < 16 * count; shift += 16) {
    const double a = format.decode(static_cast<std::uint16_t>(old >> shift));
    const double b = format.decode(static_cast<std::uint16_t>(operand >> shift));
    const bool is_less = a == b ? std::signbit(a) : a < b;
    const bool keeps_old = std::isnan(b) || (!std::isnan(a) && is_less == is_min);
    result |= std::uint64_t{format.encode(adds ? a + b : keeps_old ? a : b)} << shift;
  }
  return result;
}

}  // namespace outspan::cpu

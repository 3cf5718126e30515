#pragma once
#include <algorithm>
#include <bit>
#include <cmath>

#include "base/narrow_float.hpp"
#include "ptx/fold.hpp"

/// What the atomics make of the bits in memory.
namespace outspan::ptx {

inline std::uint32_t flushed_sum(std::uint32_t old, std::uint32_t operand) {
  const auto flushed = [](std::uint32_t bits) { return (bits & 0x7f800000) == 0 ? bits & 0x80000000 : bits; };
  return flushed(std::bit_cast<std::uint32_t>(std::bit_cast<float>(flushed(old)) +
                                              std::bit_cast<float>(flushed(operand))));
}

/// On each of `count` packed halves or bfloat16 numbers.
inline std::uint64_t narrow_update(AtomicOp operation, std::uint64_t old, std::uint64_t operand,
                                   unsigned count) {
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

/// Only a compare-and-swap has a `replacement`.
template <class T>
T updated(AtomicOp operation, T old, T operand, T replacement = 0) {
  using Signed = std::make_signed_t<T>;
  switch (operation) {
    case AtomicOp::Add: return old + operand;
    case AtomicOp::FAdd:
      if constexpr (sizeof(T) >= 4) {
        using Real = std::conditional_t<sizeof(T) == 4, float, double>;
        return std::bit_cast<T>(std::bit_cast<Real>(old) + std::bit_cast<Real>(operand));
      }
      return old;
    case AtomicOp::FlushedFAdd:
      return static_cast<T>(
          flushed_sum(static_cast<std::uint32_t>(old), static_cast<std::uint32_t>(operand)));
    case AtomicOp::HalfAdd:
    case AtomicOp::HalfMin:
    case AtomicOp::HalfMax:
    case AtomicOp::BfloatAdd:
    case AtomicOp::BfloatMin:
    case AtomicOp::BfloatMax: return static_cast<T>(narrow_update(operation, old, operand, sizeof(T) / 2));
    case AtomicOp::MinS: return std::min(static_cast<Signed>(old), static_cast<Signed>(operand));
    case AtomicOp::MaxS: return std::max(static_cast<Signed>(old), static_cast<Signed>(operand));
    case AtomicOp::MinU: return std::min(old, operand);
    case AtomicOp::MaxU: return std::max(old, operand);
    case AtomicOp::And: return old & operand;
    case AtomicOp::Or: return old | operand;
    case AtomicOp::Xor: return old ^ operand;
    case AtomicOp::Exchange: return operand;
    case AtomicOp::CompareSwap: return old == operand ? replacement : old;
    case AtomicOp::Increment: return old >= operand ? 0 : old + 1;
    case AtomicOp::Decrement: return old == 0 || old > operand ? operand : old - 1;
  }
  return old;
}

/// What leaves a value as it is; nothing if updates cannot be combined among themselves.
constexpr std::optional<std::uint64_t> neutral_element(AtomicOp operation, unsigned bytes) {
  const auto ones = all_ones(bytes * 8), sign = ones ^ (ones >> 1);
  switch (operation) {
    case AtomicOp::Add:
    case AtomicOp::Or:
    case AtomicOp::Xor:
    case AtomicOp::MaxU: return 0;
    case AtomicOp::And:
    case AtomicOp::MinU: return ones;
    case AtomicOp::MinS: return ones >> 1;
    case AtomicOp::MaxS:
    case AtomicOp::FAdd:
    case AtomicOp::FlushedFAdd: return sign;
    default: return std::nullopt;
  }
}

/// Calls `use` with an unsigned number of this many bytes.
auto with_width(unsigned bytes, auto use) {
  switch (bytes) {
    case 1: return use(std::uint8_t{});
    case 2: return use(std::uint16_t{});
    case 4: return use(std::uint32_t{});
    default: return use(std::uint64_t{});
  }
}

}  // namespace outspan::ptx

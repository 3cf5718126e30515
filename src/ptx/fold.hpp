#pragma once
#include <span>

#include "ptx/program.hpp"

namespace outspan::ptx {

constexpr std::uint64_t all_ones(unsigned bits) {
  return bits >= 64 ? ~std::uint64_t{0} : (std::uint64_t{1} << bits) - 1;
}

constexpr std::int64_t as_signed(std::uint64_t value, unsigned bits) {
  return static_cast<std::int64_t>(value << (64 - bits)) >> (64 - bits);
}

/// The result of a pure operation on known operands. Nothing for the floating-point cases in which
/// devices may differ: approximations, directed rounding, and results that are not finite.
std::optional<std::uint64_t> fold(const Program& program, const Value& value,
                                  std::span<const std::uint64_t> operands);

}  // namespace outspan::ptx

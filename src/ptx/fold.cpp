#include "ptx/fold.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace outspan::ptx {
namespace {

using Folded = std::optional<std::uint64_t>;

Folded fold_integer(Op op, unsigned bits, std::uint64_t a, std::uint64_t b, std::uint64_t c) {
  const __int128_t signed_a = as_signed(a, bits), signed_b = as_signed(b, bits);
  switch (op) {
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return a * b;
    case Op::MulHighS: return static_cast<std::uint64_t>((signed_a * signed_b) >> bits);
    case Op::MulHighU: return static_cast<std::uint64_t>((__uint128_t{a} * b) >> bits);
    case Op::DivS: return b == 0 ? all_ones(bits) : static_cast<std::uint64_t>(signed_a / signed_b);
    case Op::DivU: return b == 0 ? all_ones(bits) : a / b;
    case Op::RemS: return b == 0 ? all_ones(bits) : static_cast<std::uint64_t>(signed_a % signed_b);
    case Op::RemU: return b == 0 ? all_ones(bits) : a % b;
    case Op::MinS: return signed_a < signed_b ? a : b;
    case Op::MinU: return std::min(a, b);
    case Op::MaxS: return signed_a < signed_b ? b : a;
    case Op::MaxU: return std::max(a, b);
    case Op::And: return a & b;
    case Op::Or: return a | b;
    case Op::Xor: return a ^ b;
    case Op::Shl: return b >= bits ? 0 : a << b;
    case Op::ShrS: return static_cast<std::uint64_t>(signed_a >> std::min<std::uint64_t>(b, bits));
    case Op::ShrU: return b >= bits ? 0 : a >> b;
    case Op::SignExtend: return static_cast<std::uint64_t>(signed_a);
    case Op::ZeroExtend:
    case Op::Truncate: return a;
    case Op::Equal: return a == b;
    case Op::LessS: return signed_a < signed_b;
    case Op::LessU: return a < b;
    case Op::Select: return a != 0 ? b : c;
    case Op::PopCount: return std::popcount(a);
    case Op::LeadingZeros: return bits - std::bit_width(a);
    default: return std::nullopt;
  }
}

double as_real(std::uint64_t value, unsigned bits) {
  return bits == 32 ? std::bit_cast<float>(static_cast<std::uint32_t>(value)) : std::bit_cast<double>(value);
}

template <class Number>
Folded to_float(Number number, unsigned bits) {
  if (!std::isfinite(static_cast<float>(number))) return std::nullopt;
  return bits == 32 ? std::bit_cast<std::uint32_t>(static_cast<float>(number))
                    : std::bit_cast<std::uint64_t>(static_cast<double>(number));
}

/// Sums and products are left out: a GPU's assembler may fuse them.
Folded fold_float(const Value& value, unsigned bits, std::uint64_t a, std::uint64_t b) {
  const auto rounding = static_cast<Rounding>(value.immediate);
  const double x = as_real(a, bits), y = as_real(b, bits);
  if (value.op == Op::FRoundToInteger) {
    return to_float(rounding == Rounding::Nearest ? std::nearbyint(x)
                    : rounding == Rounding::Zero  ? std::trunc(x)
                    : rounding == Rounding::Down  ? std::floor(x)
                                                  : std::ceil(x),
                    bits);
  }
  if (value.op == Op::FFlush) {
    const bool is_subnormal = std::abs(x) < (bits == 32 ? 0x1p-126 : 0x1p-1022);
    return is_subnormal ? a & ~all_ones(bits - 1) : a;
  }
  if (value.op == Op::FCompare) {
    const auto relation = x == y ? kEqual : x > y ? kGreater : x < y ? kLess : kUnordered;
    return (value.immediate & relation) != 0;
  }
  if (rounding != Rounding::Nearest) return std::nullopt;
  switch (value.op) {
    case Op::FDiv: return y == 0 ? std::nullopt : to_float(x / y, bits);
    case Op::FResize: return to_float(x, value.bits);
    case Op::FromSigned: return to_float(as_signed(a, bits), value.bits);
    case Op::FromUnsigned: return to_float(a, value.bits);
    case Op::ToSigned:
    case Op::ToUnsigned:
      if (x >= 0 && x < std::ldexp(1.0, static_cast<int>(value.bits) - 1))
        return static_cast<std::uint64_t>(x);
      return std::nullopt;
    default: return std::nullopt;
  }
}

}  // namespace

Folded fold(const Program& program, const Value& value, std::span<const std::uint64_t> operands) {
  if (value.is_approximate || value.format != Format::Plain || value.op == Op::Native) return std::nullopt;
  const auto operand = [&](std::size_t index) { return index < operands.size() ? operands[index] : 0; };
  const unsigned bits = program[value.operands[0]].bits;
  const auto result = value.op < Op::FAdd ? fold_integer(value.op, bits, operand(0), operand(1), operand(2))
                                          : fold_float(value, bits, operand(0), operand(1));
  return result ? Folded(*result & all_ones(value.bits)) : std::nullopt;
}

}  // namespace outspan::ptx

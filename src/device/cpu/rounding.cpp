#include "device/cpu/rounding.hpp"

#include <fmt/format.h>

#include <array>
#include <map>

namespace outspan::cpu {
namespace {

using ptx::Op;
using ptx::Rounding;

bool converts_integer(Op op) { return op == Op::FromSigned || op == Op::FromUnsigned; }

/// AVX-512 names the rounding in each instruction.
Number in_hardware(Op op, unsigned bits, Rounding rounding, const std::vector<Number>& operands) {
  static const std::map<Op, std::string_view> stems{
      {Op::FAdd, "add"},       {Op::FSub, "sub"},   {Op::FMul, "mul"},          {Op::FDiv, "div"},
      {Op::FMulAdd, "vfmadd"}, {Op::FSqrt, "sqrt"}, {Op::FromSigned, "sitofp"}, {Op::FromUnsigned, "uitofp"}};
  constexpr std::array kControls{8U, 11U, 9U, 10U};
  auto& ir = operands[0].ir();
  const unsigned width = 512 / std::max(bits, operands[0].bits());
  return by_registers(width, operands, [&](std::vector<Ir> parts) {
    auto* result_type = ir.float_type(bits, width);
    if (op == Op::FResize) parts.insert(parts.end(), {LLVMConstNull(result_type), ir.number(0xff, 8)});
    parts.push_back(ir.number(kControls.at(raw(rounding)), 32));
    if (op == Op::FResize) return ir.intrinsic("llvm.x86.avx512.mask.cvtpd2ps.512", parts);
    if (converts_integer(op))
      return ir.intrinsic(fmt::format("llvm.x86.avx512.{}.round", stems.at(op)), parts,
                          {result_type, LLVMTypeOf(parts[0])});
    return ir.intrinsic(fmt::format("llvm.x86.avx512.{}.p{}.512", stems.at(op), bits == 32 ? 's' : 'd'),
                        parts);
  });
}

/// What rounding took from a + b; NaN unless both are finite.
Number lost_in_sum(Number a, Number b) {
  const auto is_first_larger = a.magnitude() > b.magnitude();
  return is_first_larger.select(b, a) - ((a + b) - is_first_larger.select(a, b));
}

Nearest with_error(Number nearest, Number lost) { return {nearest.as_integer(), lost > 0, lost < 0}; }

/// A double holds the product of floats exactly. Their quotient or root is a float as soon as its double is.
Nearest through_doubles(Op op, std::vector<Number> operands) {
  if (!converts_integer(op)) {
    for (auto& operand : operands) operand = operand.resized(64);
  }
  const auto wide = to_nearest(op, 64, operands), nearest = wide.resized(32);
  const auto lost = wide - nearest.resized(64);
  return with_error(nearest,
                    op == Op::FMulAdd ? lost + lost_in_sum(operands[0] * operands[1], operands[2]) : lost);
}

Nearest in_software(Op op, const std::vector<Number>& operands) {
  if (op != Op::FAdd) return through_doubles(op, operands);
  return with_error(operands[0] + operands[1], lost_in_sum(operands[0], operands[1]));
}

}  // namespace

Number Nearest::rounded(Rounding rounding) const {
  if (rounding == Rounding::Zero)
    return bits - is_negative.select(is_too_low, is_too_high).resized(bits.bits());
  const auto outwards = is_negative.select(bits.like(-1), bits.like(1));
  return rounding == Rounding::Up ? is_too_low.select(bits + outwards, bits)
                                  : is_too_high.select(bits - outwards, bits);
}

Number to_nearest(Op op, unsigned bits, const std::vector<Number>& operands) {
  const auto a = operands.front(), b = operands.back();
  switch (op) {
    case Op::FAdd: return a + b;
    case Op::FSub: return a - b;
    case Op::FMul: return a * b;
    case Op::FDiv: return a / b;
    case Op::FMulAdd: return a.times_plus(operands[1], b);
    case Op::FSqrt: return a.with(a.ir().intrinsic("llvm.sqrt", {a}));
    case Op::FResize: return a.resized(bits);
    default: return a.to_float(bits, op == Op::FromSigned);
  }
}

std::optional<Number> directed(Op op, unsigned bits, Rounding rounding, const std::vector<Number>& operands) {
  const auto a = operands.front(), b = operands.back();
  if (converts_integer(op) && (a.bits() < 32 || a.bits() < bits))
    return to_nearest(op, bits, operands);  // exact
  if (has_avx512()) return in_hardware(op, bits, rounding, operands);
  if (op == Op::FSub) return directed(Op::FAdd, bits, rounding, {a, b * -1});
  if (a.bits() == 64 && op != Op::FAdd && op != Op::FResize) return std::nullopt;
  const auto nearest = in_software(op, operands);
  auto result = nearest.rounded(rounding);
  if (rounding == Rounding::Down && (op == Op::FAdd || op == Op::FMulAdd)) {
    // Here terms that cancel give -0.
    const auto signs = (op == Op::FAdd ? a.sign() : a.sign() ^ operands[1].sign()) | b.sign();
    result = (result.equals(0) & ~(nearest.is_too_low | nearest.is_too_high)).select(signs, result);
  }
  return result.as_float();
}

Number directed_small_step(Rounding rounding, Number a, Number b, Number c) {
  if (has_avx512()) return in_hardware(Op::FMulAdd, 32, rounding, {a, b, c});
  const auto sum = a.times_plus(b, c);
  auto nearest = with_error(sum, a.times_plus(b, c - sum));  // So close to c, the difference is exact.
  nearest.is_negative = c.has_sign();
  return nearest.rounded(rounding).as_float();
}

Number to_odd(Op op, const std::vector<Number>& operands) {
  if (has_avx512()) {
    const auto down = in_hardware(op, 32, Rounding::Down, operands);
    return (down.as_integer() & 1).equals(0).select(in_hardware(op, 32, Rounding::Up, operands), down);
  }
  const auto nearest = in_software(op, operands);
  return (nearest.rounded(Rounding::Zero) | (nearest.is_too_low | nearest.is_too_high).resized(32))
      .as_float();
}

}  // namespace outspan::cpu

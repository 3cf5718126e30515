#include "device/cpu/arithmetic.hpp"

#include <array>
#include <bit>
#include <cmath>

#include "device/cpu/approximations.hpp"
#include "device/cpu/division.hpp"
#include "device/cpu/narrow_arithmetic.hpp"
#include "device/cpu/rounding.hpp"
#include "device/cpu/runtime.hpp"
#include "ptx/fold.hpp"

namespace outspan::cpu {
namespace {

using ptx::all_ones;
using ptx::Op;
using ptx::Rounding;

Number shift(LLVMOpcode opcode, Number a, Number count) {
  const auto in_range = count < a.bits();
  const auto shifted = a.apply(opcode, in_range.select(count, count.like(a.bits() - 1)));
  return opcode == LLVMAShr ? shifted : in_range.select(shifted, a.like(0));
}

Ir integer(const ptx::Value& value, const std::vector<Number>& operands) {
  const auto a = operands.front(), b = operands.back();
  auto& ir = a.ir();
  const auto extreme = [&](LLVMIntPredicate first) { return ir.select(ir.compare(first, a, b), a, b); };
  switch (value.op) {
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return a * b;
    case Op::And: return a & b;
    case Op::Or: return a | b;
    case Op::Xor: return a ^ b;
    case Op::MulHighS: return high_product(a, b, true);
    case Op::MulHighU: return high_product(a, b, false);
    case Op::DivS: return divide(a, b, true, false);
    case Op::DivU: return divide(a, b, false, false);
    case Op::RemS: return divide(a, b, true, true);
    case Op::RemU: return divide(a, b, false, true);
    case Op::MinS: return extreme(LLVMIntSLT);
    case Op::MinU: return extreme(LLVMIntULT);
    case Op::MaxS: return extreme(LLVMIntSGT);
    case Op::MaxU: return extreme(LLVMIntUGT);
    case Op::Shl: return shift(LLVMShl, a, b);
    case Op::ShrU: return shift(LLVMLShr, a, b);
    case Op::ShrS: return shift(LLVMAShr, a, b);
    case Op::SignExtend: return a.resized(value.bits, true);
    case Op::Equal: return a.equals(b);
    case Op::LessS: return ir.compare(LLVMIntSLT, a, b);
    case Op::LessU: return a < b;
    case Op::Select: return a.select(operands[1], b);
    case Op::PopCount: return ir.intrinsic("llvm.ctpop", {a});
    case Op::LeadingZeros: return ir.intrinsic("llvm.ctlz", {a, ir.number(0, 1)});
    case Op::ReverseBits: return ir.intrinsic("llvm.bitreverse", {a});
    default: return a.resized(value.bits);
  }
}

/// NaN gives zero from a float to at most 32 bits, and the top bit alone otherwise.
Number saturated_integer(Number x, unsigned bits, bool is_signed) {
  const unsigned magnitude_bits = is_signed ? bits - 1 : bits;
  const double limit = std::ldexp(1.0, static_cast<int>(magnitude_bits)), lowest = is_signed ? -limit : 0;
  auto result = (x > lowest).select(x, x.like(lowest)).to_integer(bits, is_signed);
  result = (x >= limit).select(result.like(all_ones(magnitude_bits)), result);
  const bool nan_gives_zero = x.bits() == 32 && bits <= 32;
  if (nan_gives_zero && !is_signed) return result;
  return x.is_nan().select(result.like(nan_gives_zero ? 0 : result.sign_bit()), result);
}

Number extreme(const ptx::Program& program, const ptx::Value& value, Number a, Number b) {
  const bool is_min = value.op == Op::FMin;
  auto known = program.constant(value.operands[1]);
  if (!known) {
    known = program.constant(value.operands[0]);
    if (known) std::swap(a, b);
  }
  // Processors have an instruction for this, which takes b when in doubt.
  auto result = (is_min ? a < b : a > b).select(a, b);
  result = b.is_nan().select(a, result);
  const auto losing_zero = is_min ? 0 : a.sign_bit();
  if (known && *known != losing_zero) return result;
  const auto either = is_min ? a.as_integer() | b.as_integer() : a.as_integer() & b.as_integer();
  return a.equals(b).select(either.as_float(), result);
}

Number flushed(Number x) {
  const auto exponent = x.as_integer() & x.like(INFINITY).as_integer();
  return exponent.equals(0).select(x.sign(), x.as_integer());
}

/// Whether directed_small_step applies.
bool is_small_step(const ptx::Program& program, const ptx::Value& value) {
  if (value.op != Op::FMulAdd || value.bits != 32) return false;
  const auto& first = program[value.operands[0]];
  const auto known = [&](std::size_t index) {
    return std::bit_cast<float>(
        static_cast<std::uint32_t>(program.constant(value.operands[index]).value_or(all_ones(32))));
  };
  const float step = std::abs(known(1)), start = std::abs(known(2));  // NaN unless they are constants
  return (first.op == Op::FFlush ? program[first.operands[0]] : first).op == Op::FSaturate &&
         step == std::trunc(step) && step >= 1 && step <= start / 2 && start < 0x1p126F;
}

/// Nothing when the operation must be done a lane at a time.
std::optional<Number> floating(const ptx::Program& program, const ptx::Value& value,
                               std::vector<Number> operands) {
  if (value.op != Op::FromSigned && value.op != Op::FromUnsigned) {
    for (auto& operand : operands) operand = operand.as_float();
  }
  const auto a = operands.front(), b = operands.back();
  auto& ir = a.ir();
  constexpr std::array kToInteger{"llvm.roundeven", "llvm.trunc", "llvm.floor", "llvm.ceil"};
  switch (value.op) {
    case Op::FCompare: return a.with(ir.compare(static_cast<LLVMRealPredicate>(value.immediate), a, b));
    case Op::FRoundToInteger: return a.with(ir.intrinsic(kToInteger.at(value.immediate), {a}));
    case Op::FMin:
    case Op::FMax: return extreme(program, value, a, b);
    case Op::FSaturate: return (a > 0).select(a, a.like(0)).at_most(1);
    case Op::FFlush: return flushed(a);
    case Op::ToSigned:
    case Op::ToUnsigned: return saturated_integer(a, value.bits, value.op == Op::ToSigned);
    case Op::Exp2:
    case Op::FlushedExp2: return power_of_two(a, value.op == Op::FlushedExp2);
    case Op::Log2: return binary_logarithm(a);
    case Op::Sin: return sine(a);
    case Op::Cos: return cosine(a);
    case Op::Tanh: return hyperbolic_tangent(a);
    default: break;
  }
  const auto rounding = static_cast<Rounding>(value.immediate);
  if (rounding == Rounding::Nearest) return to_nearest(value.op, value.bits, operands);
  if (is_small_step(program, value)) return directed_small_step(rounding, a, operands[1], b);
  return directed(value.op, value.bits, rounding, operands);
}

}  // namespace

Ir emit_pure(Builder& ir, const ptx::Program& program, ptx::ValueId id, const std::vector<Ir>& operands,
             Ir exchange) {
  std::vector<Number> numbers;
  numbers.reserve(operands.size());
  for (auto* operand : operands) numbers.emplace_back(ir, operand);
  if (program[id].op < Op::FAdd) return integer(program[id], numbers);
  if (program[id].format != ptx::Format::Plain) return emit_narrow(program[id], numbers);
  if (const auto result = floating(program, program[id], numbers)) return result->as_integer();
  const unsigned lanes = Builder::lanes_of(operands[0]);
  for (std::size_t i = 0; i < operands.size(); ++i)
    ir.store(ir.resized(operands[i], 64), ir.offset(exchange, i * sizeof(Exchange::first)));
  ir.call(reinterpret_cast<const void*>(apply_to_lanes), nullptr,
          {ir.address_of(&program), ir.number(raw(id), 32), ir.number(std::max(lanes, 1U), 32), exchange});
  return ir.resized(ir.load(ir.integer_type(64, lanes), exchange), program[id].bits);
}

}  // namespace outspan::cpu

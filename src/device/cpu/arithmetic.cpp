#include "device/cpu/arithmetic.hpp"

#include <cmath>

#include "device/cpu/runtime.hpp"
#include "ptx/fold.hpp"

namespace outspan::cpu {
namespace {

using ptx::all_ones;
using ptx::Op;
using ptx::Rounding;

class Arithmetic {
public:
  Arithmetic(Builder& ir, const ptx::Value& value, const std::vector<Ir>& operands)
      : ir_(ir),
        value_(value),
        operands_(operands),
        a_(operands.front()),
        b_(operands.back()),
        bits_(Builder::bits_of(a_)),
        lanes_(Builder::lanes_of(a_)) {}

  /// Null when the operation is better done a lane at a time.
  Ir emit() {
    if (value_.op < Op::FAdd) return integer();
    auto* result = floating();
    return result == nullptr ? nullptr : ir_.as_integer(result);
  }

private:
  Ir integer() {
    const auto extreme = [&](LLVMIntPredicate first) {
      return ir_.select(ir_.compare(first, a_, b_), a_, b_);
    };
    switch (value_.op) {
      case Op::Add: return ir_.apply(LLVMAdd, a_, b_);
      case Op::Sub: return ir_.apply(LLVMSub, a_, b_);
      case Op::Mul: return ir_.apply(LLVMMul, a_, b_);
      case Op::And: return ir_.apply(LLVMAnd, a_, b_);
      case Op::Or: return ir_.apply(LLVMOr, a_, b_);
      case Op::Xor: return ir_.apply(LLVMXor, a_, b_);
      case Op::MulHighS: return high_product(true);
      case Op::MulHighU: return high_product(false);
      case Op::DivS: return divide(true, false);
      case Op::DivU: return divide(false, false);
      case Op::RemS: return divide(true, true);
      case Op::RemU: return divide(false, true);
      case Op::MinS: return extreme(LLVMIntSLT);
      case Op::MinU: return extreme(LLVMIntULT);
      case Op::MaxS: return extreme(LLVMIntSGT);
      case Op::MaxU: return extreme(LLVMIntUGT);
      case Op::Shl: return shift(LLVMShl);
      case Op::ShrU: return shift(LLVMLShr);
      case Op::ShrS: return shift(LLVMAShr);
      case Op::SignExtend: return ir_.resized(a_, value_.bits, true);
      case Op::Equal: return ir_.compare(LLVMIntEQ, a_, b_);
      case Op::LessS: return ir_.compare(LLVMIntSLT, a_, b_);
      case Op::LessU: return ir_.compare(LLVMIntULT, a_, b_);
      case Op::Select: return ir_.select(a_, operands_[1], b_);
      case Op::PopCount: return ir_.intrinsic("llvm.ctpop", {a_});
      case Op::LeadingZeros: return ir_.intrinsic("llvm.ctlz", {a_, ir_.number(0, 1)});
      case Op::ReverseBits: return ir_.intrinsic("llvm.bitreverse", {a_});
      default: return ir_.resized(a_, value_.bits);
    }
  }

  Ir high_product(bool is_signed) {
    if (bits_ == 64 && lanes_ > 0) return nullptr;
    auto* product =
        ir_.apply(LLVMMul, ir_.resized(a_, 2 * bits_, is_signed), ir_.resized(b_, 2 * bits_, is_signed));
    return ir_.resized(ir_.apply(LLVMLShr, product, bits_), bits_);
  }

  Ir shift(LLVMOpcode opcode) {
    auto* in_range = ir_.compare(LLVMIntULT, b_, bits_);
    auto* shifted = ir_.apply(opcode, a_, ir_.select(in_range, b_, ir_.number_like(b_, bits_ - 1)));
    return opcode == LLVMAShr ? shifted : ir_.select(in_range, shifted, ir_.number_like(a_, 0));
  }

  Ir divide(bool is_signed, bool wants_remainder) {
    const bool in_hardware = lanes_ == 0 || LLVMIsConstant(b_) != 0;
    if (bits_ == 64 && !in_hardware) return nullptr;
    // The two divisors that can trap are replaced by 1.
    auto* by_zero = ir_.compare(LLVMIntEQ, b_, 0UL);
    auto* negates = is_signed ? ir_.compare(LLVMIntEQ, b_, all_ones(bits_)) : ir_.number(0, 1, lanes_);
    auto* divisor = ir_.select(ir_.apply(LLVMOr, by_zero, negates), ir_.number_like(b_, 1), b_);
    Ir quotient = nullptr;
    if (in_hardware) {
      quotient = ir_.apply(is_signed ? LLVMSDiv : LLVMUDiv, a_, divisor);
    } else {  // A double holds the quotient of 32-bit numbers closely enough for truncation to be exact.
      const auto real = [&](Ir x) {
        return ir_.cast(is_signed ? LLVMSIToFP : LLVMUIToFP, x, ir_.float_type(64, lanes_));
      };
      quotient = ir_.cast(is_signed ? LLVMFPToSI : LLVMFPToUI, ir_.apply(LLVMFDiv, real(a_), real(divisor)),
                          LLVMTypeOf(a_));
    }
    auto* result = wants_remainder
                       ? ir_.apply(LLVMSub, a_, ir_.apply(LLVMMul, quotient, divisor))
                       : ir_.select(negates, ir_.apply(LLVMSub, ir_.number_like(a_, 0), a_), quotient);
    return ir_.select(by_zero, ir_.number_like(a_, all_ones(bits_)), result);
  }

  Ir real(std::size_t index) { return ir_.as_float(operands_[index]); }

  Ir floating() {
    const auto rounding = static_cast<Rounding>(value_.immediate);
    if (value_.op == Op::FCompare)
      return ir_.compare(static_cast<LLVMRealPredicate>(value_.immediate), real(0), real(1));
    if (value_.op == Op::FRoundToInteger) {
      constexpr std::array kNames{"llvm.roundeven", "llvm.trunc", "llvm.floor", "llvm.ceil"};
      return ir_.intrinsic(kNames.at(value_.immediate), {real(0)});
    }
    if (rounding != Rounding::Nearest) return directed(rounding);
    auto* result_type = ir_.float_type(value_.bits, lanes_);
    switch (value_.op) {
      case Op::FAdd: return ir_.apply(LLVMFAdd, real(0), real(1));
      case Op::FSub: return ir_.apply(LLVMFSub, real(0), real(1));
      case Op::FMul: return ir_.apply(LLVMFMul, real(0), real(1));
      case Op::FDiv: return ir_.apply(LLVMFDiv, real(0), real(1));
      case Op::FMulAdd: return ir_.intrinsic("llvm.fma", {real(0), real(1), real(2)});
      case Op::FSqrt: return ir_.intrinsic("llvm.sqrt", {real(0)});
      case Op::FMin: return ir_.intrinsic("llvm.minnum", {real(0), real(1)});
      case Op::FMax: return ir_.intrinsic("llvm.maxnum", {real(0), real(1)});
      case Op::FResize: return ir_.cast(value_.bits > bits_ ? LLVMFPExt : LLVMFPTrunc, real(0), result_type);
      case Op::FromSigned: return ir_.cast(LLVMSIToFP, a_, result_type);
      case Op::FromUnsigned: return ir_.cast(LLVMUIToFP, a_, result_type);
      case Op::ToSigned: return saturate(true);
      case Op::ToUnsigned: return saturate(false);
      case Op::Exp2: return power_of_two();
      default: return nullptr;
    }
  }

  /// Float to integer. NaN gives zero from a float to at most 32 bits, and the top bit alone otherwise.
  Ir saturate(bool is_signed) {
    auto* x = real(0);
    const unsigned bits = value_.bits, magnitude_bits = is_signed ? bits - 1 : bits;
    const double limit = std::ldexp(1.0, static_cast<int>(magnitude_bits));
    const auto unless = [&](LLVMRealPredicate relation, double edge, std::uint64_t instead, Ir otherwise) {
      return ir_.select(ir_.compare(relation, x, Builder::real_like(x, edge)),
                        ir_.number(instead, bits, lanes_), otherwise);
    };
    auto* result =
        ir_.freeze(ir_.cast(is_signed ? LLVMFPToSI : LLVMFPToUI, x, ir_.integer_type(bits, lanes_)));
    result = unless(LLVMRealOGE, limit, all_ones(magnitude_bits), result);
    result = unless(LLVMRealOLE, is_signed ? -limit : 0, ~all_ones(magnitude_bits), result);
    return unless(LLVMRealUNO, 0, bits_ == 32 && bits <= 32 ? 0 : std::uint64_t{1} << (bits - 1), result);
  }

  /// 2^x = 2^n * 2^f with |f| <= 1/2, where the Taylor series of degree 7 is within a rounding error.
  Ir power_of_two() {
    auto* x = real(0);
    const auto constant = [&](double number) { return Builder::real_like(x, number); };
    auto* clamped = ir_.select(ir_.compare(LLVMRealOLT, x, constant(-160)), constant(-160), x);
    clamped = ir_.select(ir_.compare(LLVMRealOGT, clamped, constant(130)), constant(130), clamped);
    auto* whole = ir_.intrinsic("llvm.roundeven", {clamped});
    auto* fraction = ir_.apply(LLVMFSub, clamped, whole);
    const auto coefficient = [&](int degree) {
      return constant(std::pow(std::log(2.0), degree) / std::tgamma(degree + 1));
    };
    auto* result = coefficient(7);
    for (int degree = 6; degree >= 0; --degree)
      result = ir_.intrinsic("llvm.fmuladd", {result, fraction, coefficient(degree)});
    // Scaling in two halves reaches subnormals and infinity.
    auto* exponent = ir_.freeze(ir_.cast(LLVMFPToSI, whole, LLVMTypeOf(a_)));
    auto* half = ir_.apply(LLVMAShr, exponent, 1);
    for (auto* part : {half, ir_.apply(LLVMSub, exponent, half)})
      result =
          ir_.apply(LLVMFMul, result, ir_.as_float(ir_.apply(LLVMShl, ir_.apply(LLVMAdd, part, 127), 23)));
    return result;
  }

  /// Single-precision sums and products in another rounding mode, which expf and roundf use. Rounds to
  /// nearest, finds the sign of the error exactly in doubles, and steps to the neighbour if it is wrong.
  Ir directed(Rounding rounding) {
    const Op op = value_.op;
    if (bits_ != 32 || (op != Op::FAdd && op != Op::FSub && op != Op::FMulAdd)) return nullptr;
    const auto wide = [&](Ir x) { return ir_.cast(LLVMFPExt, x, ir_.float_type(64, lanes_)); };
    const auto minus = [&](Ir x, Ir y) { return ir_.apply(LLVMFSub, x, y); };
    const auto negated = [&](Ir x) {
      return ir_.as_float(ir_.apply(LLVMXor, ir_.as_integer(x), 1UL << (Builder::bits_of(x) - 1)));
    };
    auto* left = op == Op::FMulAdd ? ir_.apply(LLVMFMul, wide(real(0)), wide(real(1))) : wide(real(0));
    auto* right = wide(op == Op::FSub ? negated(real(1)) : ir_.as_float(b_));
    // Rounding down is rounding the negated sum up, which also gives an exact zero its sign.
    if (rounding == Rounding::Down) left = negated(left), right = negated(right);
    auto* sum = ir_.apply(LLVMFAdd, left, right);
    auto* right_part = minus(sum, left);
    auto* lost = ir_.apply(LLVMFAdd, minus(left, minus(sum, right_part)), minus(right, right_part));
    auto* near = ir_.cast(LLVMFPTrunc, sum, ir_.float_type(32, lanes_));
    auto* excess = minus(minus(wide(near), sum), lost);  // NaN when an operand is not finite

    auto* zero = Builder::real_like(excess, 0);
    auto *is_low = ir_.compare(LLVMRealOLT, excess, zero), *is_high = ir_.compare(LLVMRealOGT, excess, zero);
    auto* bits = ir_.as_integer(near);
    auto* is_negative = ir_.compare(LLVMIntSLT, bits, 0UL);
    auto* shrinks =
        ir_.select(is_negative, is_low, rounding == Rounding::Zero ? is_high : ir_.number(0, 1, lanes_));
    bits = ir_.apply(LLVMSub, bits, ir_.resized(shrinks, 32));
    if (rounding != Rounding::Zero)
      bits = ir_.apply(LLVMAdd, bits, ir_.resized(ir_.both(is_low, ir_.negation(is_negative)), 32));
    return rounding == Rounding::Down ? negated(bits) : bits;
  }

  Builder& ir_;
  const ptx::Value& value_;
  const std::vector<Ir>& operands_;
  Ir a_, b_;
  unsigned bits_, lanes_;
};

}  // namespace

Ir emit_pure(Builder& ir, const ptx::Program& program, ptx::ValueId id, const std::vector<Ir>& operands,
             Ir exchange) {
  if (auto* result = Arithmetic(ir, program[id], operands).emit()) return result;
  const unsigned lanes = Builder::lanes_of(operands[0]);
  for (std::size_t i = 0; i < operands.size(); ++i)
    ir.store(ir.resized(operands[i], 64), ir.offset(exchange, i * sizeof(Exchange::first)));
  ir.call(reinterpret_cast<const void*>(apply_to_lanes), nullptr,
          {ir.address_of(&program), ir.number(raw(id), 32), ir.number(std::max(lanes, 1U), 32), exchange});
  return ir.resized(ir.load(ir.integer_type(64, lanes), exchange), program[id].bits);
}

}  // namespace outspan::cpu

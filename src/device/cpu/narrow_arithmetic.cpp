// Numbers of 16 bits are computed as floats. LLVM's own types for them would bring calls to a library.
#include "device/cpu/narrow_arithmetic.hpp"

#include <algorithm>
#include <array>

#include "device/cpu/rounding.hpp"

namespace outspan::cpu {
namespace {

using ptx::Format;
using ptx::Op;
using ptx::Rounding;

constexpr unsigned kNan = 0x7fff, kHalfInfinity = 0x7c00;
/// A half lacks this many of a float's fraction bits, and its exponent's bias is less by that much.
constexpr unsigned kHalfShift = 13, kHalfRebias = 112;

bool has_conversions(Format format) { return format == Format::Half && processor().has("f16c"); }

Number widened(Number x, Format format) {
  auto& ir = x.ir();
  if (format == Format::Bfloat) return (x.resized(32) << 16).as_float();
  if (has_conversions(format)) {
    auto* half = LLVMHalfTypeInContext(LLVMGetTypeContext(LLVMTypeOf(x)));
    auto* halves = ir.cast(LLVMBitCast, x, x.lanes() == 0 ? half : LLVMVectorType(half, x.lanes()));
    // The fence keeps LLVM from moving comparisons and roundings back to halves.
    return x.with(
        ir.intrinsic("llvm.arithmetic.fence", {ir.cast(LLVMFPExt, halves, ir.float_type(32, x.lanes()))}));
  }
  const auto size = x.resized(32) & kNan, shifted = size << kHalfShift;
  const auto finite = (shifted.as_float() * 0x1p112).as_integer();
  return ((size < kHalfInfinity).select(finite, shifted | 0x7f800000) | (x.sign().resized(32) << 16))
      .as_float();
}

Number narrowed_in_hardware(Number x, Rounding rounding) {
  constexpr std::array kControls{0U, 3U, 1U, 2U};
  auto& ir = x.ir();
  auto* control = ir.number(kControls.at(raw(rounding)), 32);
  const bool is_wide = x.lanes() >= 16 && has_avx512();
  x = x.is_nan().select(x.as_integer().like(0x7fffffff).as_float(), x);
  return by_registers(is_wide ? 16 : 8, {x}, [&](const std::vector<Ir>& parts) {
    return is_wide ? ir.intrinsic("llvm.x86.avx512.mask.vcvtps2ph.512",
                                  {parts[0], control, ir.number(0, 16, 16), ir.number(0xffff, 16)})
                   : ir.intrinsic("llvm.x86.vcvtps2ph.256", {parts[0], control});
  });
}

/// To nearest even.
Number without_last(Number bits, unsigned count) {
  return (bits + ((1U << (count - 1)) - 1) + ((bits >> count) & 1)) >> count;
}

Number nearest_half(Number x) {
  const auto size = x.magnitude();
  const auto normal =
      without_last(size.as_integer() - (kHalfRebias << 23), kHalfShift).at_most(kHalfInfinity);
  const auto subnormal = (size + 0.5).as_integer() & kNan;  // The last bit of 0.5 is the least half.
  return (size < 0x1p-14).select(subnormal, normal) | (x.sign() >> 16);
}

Number narrowed(Number x, Format format, Rounding rounding) {
  if (has_conversions(format)) return narrowed_in_hardware(x, rounding);
  auto result = format == Format::Half ? nearest_half(x) : without_last(x.as_integer(), 16);
  result = x.is_nan().select(result.like(kNan), result).resized(16);
  if (rounding == Rounding::Nearest) return result;
  const auto nearest = widened(result, format);
  return Nearest{result, nearest<x, nearest> x}.rounded(rounding);
}

}  // namespace

Number emit_narrow(const ptx::Value& value, std::vector<Number> operands) {
  const auto first = operands[0];
  if (value.op == Op::FResize) {
    return value.bits == 16 ? narrowed(first.as_float(), value.format, static_cast<Rounding>(value.immediate))
                            : widened(first, value.format).as_integer();
  }
  // Pairs are twice as many lanes.
  auto& ir = first.ir();
  auto* elements = ir.integer_type(16, value.bits == 16 ? first.lanes() : 2 * std::max(first.lanes(), 1U));
  for (auto& operand : operands)
    operand = widened(operand.with(ir.cast(LLVMBitCast, operand, elements)), value.format);
  // A float has more than twice the digits, so only a multiply-add suffers from being rounded twice. The
  // product of halves is exact, but that of bfloat16 numbers can leave a float's range.
  const auto result = value.op != Op::FMulAdd ? to_nearest(value.op, 32, operands)
                      : value.format == Format::Half
                          ? to_odd(Op::FAdd, {operands[0] * operands[1], operands[2]})
                          : to_odd(Op::FMulAdd, operands);
  return first.with(
      ir.cast(LLVMBitCast, narrowed(result, value.format, Rounding::Nearest), LLVMTypeOf(first)));
}

}  // namespace outspan::cpu

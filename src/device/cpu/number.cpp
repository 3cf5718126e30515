#include "device/cpu/number.hpp"

#include <algorithm>

namespace outspan::cpu {

bool Number::is_float() const { return LLVMTypeOf(value_) != ir_->integer_type(bits(), lanes()); }

Number Number::resized(unsigned new_bits, bool is_signed) const {
  if (!is_float()) return with(ir_->resized(value_, new_bits, is_signed));
  if (new_bits == bits()) return *this;
  return with(
      ir_->cast(new_bits > bits() ? LLVMFPExt : LLVMFPTrunc, value_, ir_->float_type(new_bits, lanes())));
}

Number Number::to_float(unsigned new_bits, bool is_signed) const {
  return with(ir_->cast(is_signed ? LLVMSIToFP : LLVMUIToFP, value_, ir_->float_type(new_bits, lanes())));
}

Number Number::to_integer(unsigned new_bits, bool is_signed) const {
  return with(ir_->freeze(
      ir_->cast(is_signed ? LLVMFPToSI : LLVMFPToUI, value_, ir_->integer_type(new_bits, lanes()))));
}

Number Number::compare(LLVMIntPredicate of_integers, LLVMRealPredicate of_floats, Number other) const {
  return with(is_float() ? ir_->compare(of_floats, value_, other) : ir_->compare(of_integers, value_, other));
}

Number by_registers(unsigned width, const std::vector<Number>& operands,
                    const std::function<Ir(std::vector<Ir>)>& instruction) {
  auto& ir = operands[0].ir();
  const unsigned lanes = operands[0].lanes();
  std::vector<Ir> results;
  for (unsigned first = 0; first < std::max(lanes, 1U); first += width) {
    std::vector<Ir> parts;
    for (const auto operand : operands) {
      parts.push_back(lanes == 0 ? ir.splat(operand, width) : ir.permute(operand, width, [&](unsigned lane) {
        return (first + lane) % lanes;
      }));
    }
    results.push_back(instruction(std::move(parts)));
  }
  auto* whole = ir.concatenate(std::move(results));
  if (lanes == 0) return {ir, ir.extract(whole, ir.number(0, 32))};
  return {ir, lanes < width ? ir.permute(whole, lanes, [](unsigned lane) { return lane; }) : whole};
}

}  // namespace outspan::cpu

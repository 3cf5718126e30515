#pragma once
#include <concepts>

#include "device/cpu/builder.hpp"
#include "device/cpu/processor.hpp"

namespace outspan::cpu {

/// An IR value with C++'s operators, for writing formulas. It is a scalar or a vector, of integers or of
/// floats. Integers divide, shift and compare as unsigned; a comparison of floats is false for NaN.
class Number {
public:
  Number(Builder& ir, Ir value) : ir_(&ir), value_(value) {}
  operator Ir() const { return value_; }

  Builder& ir() const { return *ir_; }
  unsigned bits() const { return Builder::bits_of(value_); }
  unsigned lanes() const { return Builder::lanes_of(value_); }
  bool is_float() const;

  /// A constant of this type.
  Number like(double number) const { return with(Builder::real_like(value_, number)); }
  Number like(std::integral auto number) const {
    return is_float() ? like(static_cast<double>(number))
                      : with(ir_->number_like(value_, static_cast<std::uint64_t>(number)));
  }
  static Number like(Number other) { return other; }

  Number operator+(auto other) const { return apply(LLVMAdd, LLVMFAdd, like(other)); }
  Number operator-(auto other) const { return apply(LLVMSub, LLVMFSub, like(other)); }
  Number operator*(auto other) const { return apply(LLVMMul, LLVMFMul, like(other)); }
  Number operator/(auto other) const { return apply(LLVMUDiv, LLVMFDiv, like(other)); }
  Number operator&(auto other) const { return apply(LLVMAnd, like(other)); }
  Number operator|(auto other) const { return apply(LLVMOr, like(other)); }
  Number operator^(auto other) const { return apply(LLVMXor, like(other)); }
  Number operator<<(auto other) const { return apply(LLVMShl, like(other)); }
  Number operator>>(auto other) const { return apply(LLVMLShr, like(other)); }
  Number operator~() const { return with(ir_->negation(value_)); }
  Number operator<(auto other) const { return compare(LLVMIntULT, LLVMRealOLT, like(other)); }
  Number operator>(auto other) const { return compare(LLVMIntUGT, LLVMRealOGT, like(other)); }
  Number operator>=(auto other) const { return compare(LLVMIntUGE, LLVMRealOGE, like(other)); }
  Number equals(auto other) const { return compare(LLVMIntEQ, LLVMRealOEQ, like(other)); }
  /// For a predicate.
  Number select(Number if_true, Number if_false) const {
    return with(ir_->select(value_, if_true, if_false));
  }
  /// These two keep a NaN.
  Number at_least(auto limit) const { return (like(limit) > *this).select(like(limit), *this); }
  Number at_most(auto limit) const { return (like(limit) < *this).select(like(limit), *this); }

  // The same bits.
  Number as_float() const { return with(ir_->as_float(value_)); }
  Number as_integer() const { return with(ir_->as_integer(value_)); }

  /// To another width of the same kind.
  Number resized(unsigned bits, bool is_signed = false) const;
  Number to_float(unsigned bits, bool is_signed) const;
  /// Towards zero. A number out of range gives any result.
  Number to_integer(unsigned bits, bool is_signed) const;

  std::uint64_t sign_bit() const { return std::uint64_t{1} << (bits() - 1); }
  /// As an integer.
  Number sign() const { return as_integer() & sign_bit(); }
  Number has_sign() const { return with(ir_->compare(LLVMIntSLT, as_integer(), 0UL)); }
  Number is_nan() const { return with(ir_->compare(LLVMRealUNO, value_, like(0))); }
  Number magnitude() const { return with(ir_->intrinsic("llvm.fabs", {value_})); }
  /// Rounded once.
  Number times_plus(auto factor, auto addend) const {
    return with(ir_->intrinsic("llvm.fma", {value_, like(factor), like(addend)}));
  }

  Number with(Ir value) const { return {*ir_, value}; }
  Number apply(LLVMOpcode opcode, Number other) const { return with(ir_->apply(opcode, value_, other)); }

private:
  Number apply(LLVMOpcode of_integers, LLVMOpcode of_floats, Number other) const {
    return apply(is_float() ? of_floats : of_integers, other);
  }
  Number compare(LLVMIntPredicate of_integers, LLVMRealPredicate of_floats, Number other) const;

  Builder* ir_;
  Ir value_;
};

/// For instructions that take vectors of exactly `width` lanes: cuts or pads the operands to that.
Number by_registers(unsigned width, const std::vector<Number>& operands,
                    const std::function<Ir(std::vector<Ir>)>& instruction);

inline bool has_avx512() { return processor().has("avx512dq"); }

}  // namespace outspan::cpu

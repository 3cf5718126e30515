// Floating-point arithmetic, and conversions.
#include "ptx/fold.hpp"
#include "ptx/lowering.hpp"

namespace outspan::ptx {
namespace {

std::uint64_t sign_bit(Term value) { return std::uint64_t{1} << (value.bits() - 1); }
std::uint64_t exponent_bits(Term value) { return value.bits() == 32 ? 0x7f800000 : 0x7ff0000000000000; }
Term one(Term like) { return like.literal(like.bits() == 32 ? 0x3f800000 : 0x3ff0000000000000); }
Term magnitude(Term value) { return value & (sign_bit(value) - 1); }

Term relation(Term a, unsigned relations, Term b) {
  return a.lowering->emit(Op::FCompare, 1, {a, b}, relations);
}

Rounding rounding(const Lowering& l) {
  if (l.has("rz") || l.has("rzi")) return Rounding::Zero;
  if (l.has("rm") || l.has("rmi")) return Rounding::Down;
  return l.has("rp") || l.has("rpi") ? Rounding::Up : Rounding::Nearest;
}

Term rounded(Lowering& l, Op op, unsigned bits, std::initializer_list<Term> operands) {
  return l.emit(op, bits, operands, raw(rounding(l)));
}

Term flushed(const Lowering& l, Term value) {
  if (!l.has("ftz") || (value.bits() == 64 && l.instruction().opcode == "cvt")) return value;
  return (value & exponent_bits(value)).equals(0).select(value & sign_bit(value), value);
}

Term input(Lowering& l, std::size_t index) { return flushed(l, l.source(index)); }

void output(Lowering& l, Term value) {
  value = flushed(l, value);
  if (l.has("sat")) {
    const auto zero = value.literal(0);
    value = relation(value, kGreater, zero)
                .select(relation(value, kLess, one(value)).select(value, one(value)), zero);
  }
  l.result(value);
}

template <Op Operation, int Operands>
void arithmetic(Lowering& l) {
  l.allow_only({"rn", "rz", "rm", "rp", "ftz", "sat", "approx", "full"});
  const unsigned bits = l.type().bits;
  if (Operation >= Op::Exp2 && bits != 32) l.unsupported();
  if constexpr (Operands == 1) output(l, rounded(l, Operation, bits, {input(l, 1)}));
  if constexpr (Operands == 2) output(l, rounded(l, Operation, bits, {input(l, 1), input(l, 2)}));
  if constexpr (Operands == 3)
    output(l, rounded(l, Operation, bits, {input(l, 1), input(l, 2), input(l, 3)}));
}

void reciprocal(Lowering& l) {
  auto value = input(l, 1);
  if (l.instruction().opcode == "rsqrt") value = l.emit(Op::FSqrt, value.bits(), {value});
  output(l, rounded(l, Op::FDiv, value.bits(), {one(value), value}));
}

template <Op Operation>
void extreme(Lowering& l) {
  l.allow_only({"ftz"});
  const auto a = input(l, 1), b = input(l, 2);
  // Equal operands may be the two zeros, of which the negative one counts as less.
  l.result(relation(a, kEqual, b).select(Operation == Op::FMin ? a | b : a & b, a.apply(Operation, b)));
}

void compare(Lowering& l) {
  static const std::map<std::string_view, unsigned> ordered{
      {"eq", kEqual},   {"ne", kLess | kGreater},  {"lt", kLess},       {"le", kLess | kEqual},
      {"gt", kGreater}, {"ge", kGreater | kEqual}, {"nan", kUnordered}, {"num", kLess | kEqual | kGreater}};
  std::string_view name = l.instruction().modifiers.front();
  const bool or_unordered = name.ends_with('u');
  if (or_unordered) name.remove_suffix(1);
  const auto found = ordered.find(name);
  if (found == ordered.end()) l.unsupported();
  write_comparison(
      l, relation(input(l, 1), found->second | (or_unordered ? unsigned{kUnordered} : 0U), input(l, 2)));
}

void classify(Lowering& l) {
  const auto size = magnitude(l.source(1));
  const auto infinity = size.literal(exponent_bits(size));
  const auto subnormal = (size & infinity).equals(0) & ~size.equals(0);
  if (l.has("finite")) l.result(size.below(infinity));
  if (l.has("infinite")) l.result(size.equals(infinity));
  if (l.has("number")) l.result(~infinity.below(size));
  if (l.has("notanumber")) l.result(infinity.below(size));
  if (l.has("normal")) l.result(size.below(infinity) & ~subnormal);
  if (l.has("subnormal")) l.result(subnormal);
}

Term saturate_integer(Term value, ScalarType from, ScalarType to) {
  const auto highest = all_ones(to.bits - (to.is_signed() ? 1 : 0));
  value = value.resized(64, from.is_signed());
  if (from.is_signed()) value = value.apply(Op::MaxS, to.is_signed() ? ~highest : 0);
  if (!from.is_signed() || to.bits < 64) value = value.apply(from.is_signed() ? Op::MinS : Op::MinU, highest);
  return value;
}

void convert(Lowering& l) {
  l.allow_only({"rn", "rz", "rm", "rp", "rni", "rzi", "rmi", "rpi", "ftz", "sat"});
  const auto from = l.type(), to = l.type(1);
  if (!from.is_float()) {
    const auto value = l.source(1);
    if (to.is_float()) {
      output(l, rounded(l, from.is_signed() ? Op::FromSigned : Op::FromUnsigned, to.bits, {value}));
    } else {
      l.result((l.has("sat") ? saturate_integer(value, from, to) : value).resized(to.bits, from.is_signed()),
               to.is_signed());
    }
    return;
  }
  auto value = input(l, 1);
  if (l.has("rni") || l.has("rzi") || l.has("rmi") || l.has("rpi")) {
    value = rounded(l, Op::FRoundToInteger, from.bits, {value});
  }
  if (!to.is_float()) {
    l.result(l.emit(to.is_signed() ? Op::ToSigned : Op::ToUnsigned, to.bits, {value}), to.is_signed());
  } else {
    output(l, to.bits == from.bits ? value : rounded(l, Op::FResize, to.bits, {value}));
  }
}

}  // namespace

void add_float_instructions(Lowering::Table& table) {
  table["add"] = arithmetic<Op::FAdd, 2>;
  table["sub"] = arithmetic<Op::FSub, 2>;
  table["mul"] = arithmetic<Op::FMul, 2>;
  table["div"] = arithmetic<Op::FDiv, 2>;
  table["fma"] = table["mad"] = arithmetic<Op::FMulAdd, 3>;
  table["sqrt"] = arithmetic<Op::FSqrt, 1>;
  table["ex2"] = arithmetic<Op::Exp2, 1>;
  table["lg2"] = arithmetic<Op::Log2, 1>;
  table["sin"] = arithmetic<Op::Sin, 1>;
  table["cos"] = arithmetic<Op::Cos, 1>;
  table["tanh"] = arithmetic<Op::Tanh, 1>;
  table["rcp"] = table["rsqrt"] = reciprocal;
  table["min"] = extreme<Op::FMin>;
  table["max"] = extreme<Op::FMax>;
  table["abs"] = [](Lowering& l) { l.result(magnitude(input(l, 1))); };
  table["neg"] = [](Lowering& l) {
    const auto value = input(l, 1);
    l.result(value ^ sign_bit(value));
  };
  table["copysign"] = [](Lowering& l) {
    const auto sign = l.source(1);
    l.result((sign & sign_bit(sign)) | magnitude(l.source(2)));
  };
  table["setp"] = table["set"] = compare;
  table["testp"] = classify;
  table["cvt"] = convert;
}

}  // namespace outspan::ptx

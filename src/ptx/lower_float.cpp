// Floating-point arithmetic and comparison, in every precision.
#include <algorithm>

#include "ptx/fold.hpp"
#include "ptx/reals.hpp"

namespace outspan::ptx {
namespace {

std::uint64_t sign_bit(Term value) { return std::uint64_t{1} << (value.bits() - 1); }
Term magnitude(Term value) { return value & (sign_bit(value) - 1); }
Term is_nan(Term value) { return relation(value, kUnordered, value); }

/// The instruction's only type: mixed precision needs a newer GPU than any that Outspan compiles for.
RealType sole_type(const Lowering& l) {
  const auto is_type = [](const std::string& modifier) { return scalar_type(modifier).has_value(); };
  if (std::ranges::count_if(l.instruction().modifiers, is_type) != 1) l.unsupported();
  return real_type(l);
}

Term each_element(Term whole, RealType type, const std::function<Term(Term)>& change) {
  std::vector<Term> elements;
  for (unsigned i = 0; i < type.count; ++i) elements.push_back(change(element(whole, i, type.bits)));
  return packed(elements);
}

/// An operand as it is stored, after `.ftz`.
Term input(Lowering& l, std::size_t index) {
  const auto type = real_type(l);
  if (!l.has("ftz")) return l.source(index);
  return each_element(l.source(index), type, [&](Term one) { return flushed(one, type); });
}

/// One of its elements, as a float or a double.
Term input(Lowering& l, std::size_t index, unsigned which) {
  const auto type = real_type(l);
  return widened(element(input(l, index), which, type.bits), type);
}

void output(Lowering& l, Term whole) {
  if (!l.has("ftz") && !l.has("sat") && !l.has("relu")) return l.result(whole);
  const auto type = real_type(l);
  l.result(each_element(whole, type, [&](Term one) {
    if (l.has("sat"))
      one = narrowed(l.emit(Op::FSaturate, std::max(type.bits, 32U), {widened(one, type)}), type);
    if (l.has("relu")) one = one.apply(Op::MaxS, 0);  // A narrow NaN is positive.
    return l.has("ftz") ? flushed(one, type) : one;
  }));
}

template <Op Operation>
void sum_or_product(Lowering& l) {
  const auto type = sole_type(l);
  type.is_narrow() ? l.allow_only({"rn", "ftz", "sat", "relu"})
                   : l.allow_only({"rn", "rz", "rm", "rp", "ftz", "sat"});
  const auto emit = [&](std::initializer_list<Term> operands) {
    return l.emit(Operation, type.bits * type.count, operands, raw(rounding_of(l)), type.format);
  };
  output(l, Operation == Op::FMulAdd ? emit({input(l, 1), input(l, 2), input(l, 3)})
                                     : emit({input(l, 1), input(l, 2)}));
}

/// Quotients and roots are exact even where they need not be: a processor has them in hardware.
Term quotient_or_root(Lowering& l, Op op, std::initializer_list<Term> operands) {
  l.allow_only({"rn", "rz", "rm", "rp", "ftz", "approx", "full"});
  if (sole_type(l).is_narrow()) l.unsupported();
  return l.emit(op, l.type().bits, operands, raw(rounding_of(l)));
}

void divide(Lowering& l) {
  auto divisor = input(l, 2);
  if (l.has("approx")) {  // It multiplies by the reciprocal, which vanishes beyond 2^126.
    const auto infinite = (divisor & sign_bit(divisor)) | real_type(l).infinity();
    divisor = relation(magnitude(divisor), kGreater, divisor.literal(0x7e800000)).select(infinite, divisor);
  }
  output(l, quotient_or_root(l, Op::FDiv, {input(l, 1), divisor}));
}

void square_root(Lowering& l) { output(l, quotient_or_root(l, Op::FSqrt, {input(l, 1)})); }

void reciprocal(Lowering& l) {
  // For doubles, the first guess that the maths library refines reads and writes only the upper word.
  const bool is_guess = l.type().bits == 64 && l.has("approx") && l.has("ftz");
  const auto trimmed = [&](Term value) { return is_guess ? value & ~all_ones(32) : value; };
  const auto one = l.constant(l.type().bits == 32 ? 0x3f800000 : 0x3ff0000000000000, l.type().bits);
  auto value = trimmed(input(l, 1));
  const bool has_root = l.instruction().opcode == "rsqrt";
  if (has_root) value = quotient_or_root(l, Op::FSqrt, {value});
  value = trimmed(quotient_or_root(l, Op::FDiv, {one, value}));
  has_root ? l.result(value) : output(l, value);  // No root is so large that its reciprocal is subnormal.
}

template <Op Operation>
void approximation(Lowering& l) {
  l.allow_only({"approx", "ftz"});
  const auto type = sole_type(l);
  if (type.bits == 64) l.unsupported();
  const Op op = Operation == Op::Exp2 && l.has("ftz") ? Op::FlushedExp2 : Operation;
  output(l, each_element(input(l, 1), type,
                         [&](Term one) { return narrowed(l.emit(op, 32, {widened(one, type)}), type); }));
}

template <Op Operation>
void extreme(Lowering& l) {
  l.allow_only({"ftz", "NaN", "xorsign", "abs"});
  const auto type = sole_type(l);
  std::vector<Term> results;
  for (unsigned which = 0; which < type.count; ++which) {
    const auto candidate = [&](std::size_t index) {
      return l.has("abs") ? magnitude(input(l, index, which)) : input(l, index, which);
    };
    auto result = candidate(1);
    for (std::size_t index = 2; index < l.instruction().operands.size(); ++index) {
      const auto other = candidate(index), chosen = result.apply(Operation, other);
      result = l.has("NaN")
                   ? relation(result, kUnordered, other).select(result.literal(sign_bit(result) - 1), chosen)
                   : chosen;
    }
    if (l.has("xorsign")) {
      const auto sign = (input(l, 1, which) ^ input(l, 2, which)) & sign_bit(result);
      result = is_nan(result).select(result, result | sign);
    }
    results.push_back(narrowed(result, type));
  }
  l.result(packed(results));
}

template <bool IsAbsolute>
void change_sign(Lowering& l) {
  l.allow_only({"ftz"});
  const auto type = sole_type(l);
  const auto signs = type.count == 2 ? 0x80008000 : type.sign_bit();
  l.result(IsAbsolute ? input(l, 1) & ~signs : input(l, 1) ^ signs);
}

void copy_sign(Lowering& l) {
  l.allow_only({});
  if (sole_type(l).is_narrow()) l.unsupported();
  const auto sign = l.source(1);
  l.result((sign & sign_bit(sign)) | magnitude(l.source(2)));
}

void compare(Lowering& l) {
  static const std::map<std::string_view, unsigned> ordered{
      {"eq", kEqual},   {"ne", kLess | kGreater},  {"lt", kLess},       {"le", kLess | kEqual},
      {"gt", kGreater}, {"ge", kGreater | kEqual}, {"nan", kUnordered}, {"num", kLess | kEqual | kGreater}};
  l.allow_only({"eq", "ne", "lt", "le", "gt", "ge", "equ", "neu", "ltu", "leu", "gtu", "geu", "nan", "num",
                "and", "or", "xor", "ftz"});
  for (std::string_view name : l.instruction().modifiers) {
    const unsigned or_unordered = name.ends_with('u') ? unsigned{kUnordered} : 0U;
    if (or_unordered != 0) name.remove_suffix(1);
    const auto found = ordered.find(name);
    if (found == ordered.end()) continue;
    std::vector<Term> outcomes;
    for (unsigned which = 0; which < real_type(l).count; ++which)
      outcomes.push_back(relation(input(l, 1, which), found->second | or_unordered, input(l, 2, which)));
    return write_comparison(l, outcomes);
  }
  l.unsupported();
}

void classify(Lowering& l) {
  const auto type = sole_type(l);
  if (type.is_narrow() || l.instruction().modifiers.size() != 2) l.unsupported();
  const auto size = magnitude(l.source(1)), infinity = size.literal(type.infinity());
  const auto subnormal = (size & infinity).equals(0) & ~size.equals(0);
  if (l.has("finite")) return l.result(size.below(infinity));
  if (l.has("infinite")) return l.result(size.equals(infinity));
  if (l.has("number")) return l.result(~infinity.below(size));
  if (l.has("notanumber")) return l.result(infinity.below(size));
  if (l.has("normal")) return l.result(size.below(infinity) & ~subnormal);
  if (l.has("subnormal")) return l.result(subnormal);
  l.unsupported();
}

}  // namespace

void add_float_instructions(Lowering::Table& table) {
  table["add"] = sum_or_product<Op::FAdd>;
  table["sub"] = sum_or_product<Op::FSub>;
  table["mul"] = sum_or_product<Op::FMul>;
  table["fma"] = table["mad"] = sum_or_product<Op::FMulAdd>;
  table["div"] = divide;
  table["sqrt"] = square_root;
  table["rcp"] = table["rsqrt"] = reciprocal;
  table["ex2"] = approximation<Op::Exp2>;
  table["lg2"] = approximation<Op::Log2>;
  table["sin"] = approximation<Op::Sin>;
  table["cos"] = approximation<Op::Cos>;
  table["tanh"] = approximation<Op::Tanh>;
  table["min"] = extreme<Op::FMin>;
  table["max"] = extreme<Op::FMax>;
  table["abs"] = change_sign<true>;
  table["neg"] = change_sign<false>;
  table["copysign"] = copy_sign;
  table["setp"] = table["set"] = compare;
  table["testp"] = classify;
}

}  // namespace outspan::ptx

// Integer arithmetic, comparison and moves.
#include "ptx/fold.hpp"
#include "ptx/lowering.hpp"

namespace outspan::ptx {
namespace {

constexpr ScalarType kS32{'s', 32}, kPredicate{'p', 1};

template <Op Signed, Op Unsigned>
void binary(Lowering& l) {
  l.allow_only({});
  l.result(l.source(1).apply(l.type().is_signed() ? Signed : Unsigned, l.source(2)));
}

bool is_pair(const Lowering& l) { return l.has("s16x2") || l.has("u16x2"); }

/// Also on pairs of 16 bits.
template <Op Signed, Op Unsigned = Signed>
void elementwise(Lowering& l) {
  l.allow_only({"relu", "s16x2", "u16x2"});
  const auto type = is_pair(l) ? ScalarType{l.has("s16x2") ? 's' : 'u', 32} : l.type();
  const unsigned bits = is_pair(l) ? 16 : type.bits;
  const auto a = l.source(1, type), b = l.source(2, type);
  std::vector<Term> results;
  for (unsigned i = 0; i < type.bits / bits; ++i) {
    const auto result = element(a, i, bits).apply(type.is_signed() ? Signed : Unsigned, element(b, i, bits));
    results.push_back(l.has("relu") ? result.apply(Op::MaxS, 0) : result);
  }
  l.result(packed(results));
}

/// a + b or a - b, with the saturation and the carries that the instruction asks for. A GPU subtracts by
/// adding the complement, so its one flag is set by a carry but cleared by a borrow.
void add_or_subtract(Lowering& l, Op op, Term a, Term b) {
  if (l.has("sat")) {
    if (l.type_name() != "s32") l.unsupported();
    l.result(clamped(a.resized(64, true).apply(op, b.resized(64, true)), kS32).resized(32));
    return;
  }
  const auto overflows = [op](Term left, Term right, Term outcome) {
    return op == Op::Add ? outcome.below(left) : left.below(right);
  };
  const auto in_flag = [op](Term carry) { return op == Op::Add ? carry : ~carry; };
  auto total = a.apply(op, b);
  auto carry_out = overflows(a, b, total);
  if (l.instruction().opcode.ends_with('c')) {
    const auto carry_in = in_flag(l.get(l.carry())).resized(a.bits()), partial = total;
    total = partial.apply(op, carry_in);
    carry_out = carry_out | overflows(partial, carry_in, total);
  }
  if (l.has("cc")) l.set(l.carry(), in_flag(carry_out));
  l.result(total);
}

template <Op Operation>
void additive(Lowering& l) {
  if (is_pair(l)) return elementwise<Operation>(l);
  l.allow_only({"sat", "cc"});
  add_or_subtract(l, Operation, l.source(1), l.source(2));
}

Term product(Lowering& l) {
  const auto type = l.type();
  auto a = l.source(1), b = l.source(2);
  if (l.instruction().opcode.ends_with("24")) {
    const auto low_24 = [&](Term value) {
      return (value << 8)
          .apply(type.is_signed() ? Op::ShrS : Op::ShrU, 8)
          .resized(l.has("hi") ? 64 : 32, type.is_signed());
    };
    return ((low_24(a) * low_24(b)) >> (l.has("hi") ? 16 : 0)).resized(32);
  }
  if (l.has("hi")) return a.apply(type.is_signed() ? Op::MulHighS : Op::MulHighU, b);
  if (!l.has("wide")) return a * b;
  if (type.bits == 64) l.unsupported();
  return a.resized(type.bits * 2, type.is_signed()) * b.resized(type.bits * 2, type.is_signed());
}

void multiply(Lowering& l) {
  l.allow_only({"lo", "hi", "wide"});
  l.result(product(l));
}

void multiply_add(Lowering& l) {
  l.allow_only({"lo", "hi", "wide", "sat", "cc"});
  const auto left = product(l);
  add_or_subtract(l, Op::Add, left, l.source(3, {l.type().kind, left.bits()}));
}

template <bool IsAbsolute>
void negate(Lowering& l) {
  l.allow_only({});
  const auto a = l.source(1), negative = a.literal(0) - a;
  l.result(IsAbsolute ? a.apply(Op::MaxS, negative) : negative);
}

void absolute_difference(Lowering& l) {
  l.allow_only({});
  const auto a = l.source(1), b = l.source(2);
  l.result(a.apply(l.type().is_signed() ? Op::LessS : Op::LessU, b).select(b - a, a - b) + l.source(3));
}

void compare(Lowering& l) {
  l.allow_only({"eq", "ne", "lt", "le", "gt", "ge", "lo", "ls", "hi", "hs", "and", "or", "xor", "ftz"});
  const auto a = l.source(1), b = l.source(2);
  const Op less = l.type().is_signed() ? Op::LessS : Op::LessU;
  const auto outcome = [&] {
    if (l.has("eq")) return a.equals(b);
    if (l.has("ne")) return ~a.equals(b);
    if (l.has("lt") || l.has("lo")) return a.apply(less, b);
    if (l.has("ge") || l.has("hs")) return ~a.apply(less, b);
    if (l.has("gt") || l.has("hi")) return b.apply(less, a);
    if (l.has("le") || l.has("ls")) return ~b.apply(less, a);
    l.unsupported();
  };
  write_comparison(l, {outcome()});
}

void select(Lowering& l) {
  l.allow_only({});
  l.result(l.source(3, kPredicate).select(l.source(1), l.source(2)));
}

void select_by_sign(Lowering& l) {
  l.allow_only({"ftz"});
  auto chooser = l.source(3);
  if (chooser.bits() != 32) l.unsupported();
  if (l.has("ftz")) chooser = l.emit(Op::FFlush, 32, {chooser});
  const auto first = l.type().is_float()
                         ? l.emit(Op::FCompare, 1, {chooser, chooser.literal(0)}, kGreater | kEqual)
                         : ~chooser.apply(Op::LessS, 0);
  l.result(first.select(l.source(1, l.type(1)), l.source(2, l.type(1))));
}

/// Also packs and unpacks: mov.b64 d, {low, high}.
void move(Lowering& l) {
  l.allow_only({});
  const auto type = l.type();
  const auto part_bits = [&](const std::vector<Operand>& parts) {
    const auto count = static_cast<unsigned>(parts.size());
    if ((count != 2 && count != 4) || type.bits / count < 8) l.unsupported();
    return type.bits / count;
  };
  const auto &targets = l.operand(0).items, &sources = l.operand(1).items;
  std::vector<Term> parts;
  for (const auto& source : sources) parts.push_back(l.read(source, {'b', part_bits(sources)}));
  const auto whole = sources.empty() ? l.source(1) : packed(parts);
  for (unsigned i = 0; i < targets.size(); ++i) l.write(targets[i], element(whole, i, part_bits(targets)));
  if (targets.empty()) l.result(whole);
}

/// What `set` writes for true.
std::uint64_t truth(std::string_view type) {
  if (type == "f32") return 0x3f800000;
  if (type.starts_with("bf16")) return 0x3f80;
  return type.starts_with("f16") ? 0x3c00 : all_ones(64);
}

}  // namespace

Term element(Term whole, unsigned index, unsigned bits) {
  return (index == 0 ? whole : whole >> std::uint64_t{index} * bits).resized(bits);
}

Term packed(const std::vector<Term>& elements) {
  const unsigned each = elements[0].bits(), bits = each * static_cast<unsigned>(elements.size());
  auto whole = elements[0].resized(bits);
  for (std::size_t i = 1; i < elements.size(); ++i) whole = whole | (elements[i].resized(bits) << (i * each));
  return whole;
}

Term clamped(Term value, ScalarType type) {
  const auto highest = all_ones(type.bits - (type.is_signed() ? 1 : 0));
  return value.apply(Op::MinS, highest).apply(Op::MaxS, type.is_signed() ? ~highest : 0);
}

void write_comparison(Lowering& l, const std::vector<Term>& outcomes) {
  const auto combined = [&](Term value) {
    if (!l.has("and") && !l.has("or") && !l.has("xor")) return value;
    return value.apply(l.has("and") ? Op::And : l.has("or") ? Op::Or : Op::Xor, l.source(3, kPredicate));
  };
  if (l.instruction().opcode == "set") {
    const auto yes =
        l.constant(truth(l.type_name(1)), l.type(1).bits / static_cast<unsigned>(outcomes.size()));
    std::vector<Term> results;
    for (const auto outcome : outcomes) results.push_back(combined(outcome).select(yes, yes.literal(0)));
    l.result(packed(results));
    return;
  }
  const auto first = combined(outcomes[0]);
  const auto& targets = l.operand(0).items;
  if (targets.size() != 2) return l.result(first);
  const auto second = combined(outcomes.size() == 2 ? outcomes[1] : ~outcomes[0]);
  l.write(targets[0], first);
  l.write(targets[1], second);
}

void add_integer_instructions(Lowering::Table& table) {
  table["add"] = table["addc"] = additive<Op::Add>;
  table["sub"] = table["subc"] = additive<Op::Sub>;
  table["mul"] = table["mul24"] = multiply;
  table["mad"] = table["madc"] = table["mad24"] = multiply_add;
  table["div"] = binary<Op::DivS, Op::DivU>;
  table["rem"] = binary<Op::RemS, Op::RemU>;
  table["min"] = elementwise<Op::MinS, Op::MinU>;
  table["max"] = elementwise<Op::MaxS, Op::MaxU>;
  table["neg"] = negate<false>;
  table["abs"] = negate<true>;
  table["sad"] = absolute_difference;
  table["setp"] = table["set"] = compare;
  table["selp"] = select;
  table["slct"] = select_by_sign;
  table["mov"] = move;
}

}  // namespace outspan::ptx

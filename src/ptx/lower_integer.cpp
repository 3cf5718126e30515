// Integer arithmetic, logic, comparison and moves.
#include "ptx/fold.hpp"
#include "ptx/lowering.hpp"

namespace outspan::ptx {
namespace {

constexpr ScalarType kU32{'u', 32}, kPredicate{'p', 1};

template <Op Signed, Op Unsigned = Signed>
void binary(Lowering& l) {
  l.allow_only({});
  l.result(l.source(1).apply(l.type().is_signed() ? Signed : Unsigned, l.source(2)));
}

Term clamp_to_int32(Term wide) {
  return wide.apply(Op::MinS, 0x7fffffff).apply(Op::MaxS, ~std::uint64_t{0x7fffffff}).resized(32);
}

/// a + b or a - b, with the saturation and the carries that the instruction asks for.
void add_or_subtract(Lowering& l, Op op, Term a, Term b) {
  if (l.has("sat")) {
    l.result(clamp_to_int32(a.resized(64, true).apply(op, b.resized(64, true))));
    return;
  }
  const auto overflows = [op](Term left, Term right, Term outcome) {
    return op == Op::Add ? outcome.below(left) : left.below(right);
  };
  auto total = a.apply(op, b);
  auto carry_out = overflows(a, b, total);
  if (l.instruction().opcode.ends_with('c')) {
    const auto carry_in = l.get(l.carry()).resized(a.bits()), partial = total;
    total = partial.apply(op, carry_in);
    carry_out = carry_out | overflows(partial, carry_in, total);
  }
  if (l.has("cc")) l.set(l.carry(), carry_out);
  l.result(total);
}

template <Op Operation>
void additive(Lowering& l) {
  l.allow_only({"sat", "cc"});
  add_or_subtract(l, Operation, l.source(1), l.source(2));
}

Term product(Lowering& l) {
  l.allow_only({"lo", "hi", "wide", "sat", "cc"});
  const auto type = l.type();
  auto a = l.source(1), b = l.source(2);
  if (l.instruction().opcode.ends_with("24")) {
    const auto low_24 = [&](Term value) {
      return (value << 8).apply(type.is_signed() ? Op::ShrS : Op::ShrU, 8).resized(64, type.is_signed());
    };
    return ((low_24(a) * low_24(b)) >> (l.has("hi") ? 16 : 0)).resized(32);
  }
  if (l.has("hi")) return a.apply(type.is_signed() ? Op::MulHighS : Op::MulHighU, b);
  if (!l.has("wide")) return a * b;
  if (type.bits == 64) l.unsupported();
  return a.resized(type.bits * 2, type.is_signed()) * b.resized(type.bits * 2, type.is_signed());
}

void multiply_add(Lowering& l) {
  const auto left = product(l);
  add_or_subtract(l, Op::Add, left, l.source(3, {l.type().kind, left.bits()}));
}

/// Shift counts are 32 bits wide whatever is shifted.
Term shift_count(Term count, unsigned bits) {
  return (bits < 32 ? count.apply(Op::MinU, bits) : count).resized(bits);
}

template <Op Signed, Op Unsigned = Signed>
void shift(Lowering& l) {
  const auto type = l.type();
  l.result(
      l.source(1).apply(type.is_signed() ? Signed : Unsigned, shift_count(l.source(2, kU32), type.bits)));
}

void funnel_shift(Lowering& l) {
  const auto both = (l.source(2).resized(64) << 32) | l.source(1).resized(64);
  const auto count = (l.has("clamp") ? l.source(3).apply(Op::MinU, 32) : l.source(3) & 31).resized(64);
  l.result((l.has("l") ? (both << count) >> 32 : both >> count).resized(32));
}

Term field_operand(Lowering& l, std::size_t index) {
  return (l.source(index, kU32) & 0xff).resized(l.type().bits);
}

Term low_bits(Term count) { return (count.literal(1) << count) - 1; }

void extract_field(Lowering& l) {
  const auto a = l.source(1), position = field_operand(l, 2), length = field_operand(l, 3);
  if (!l.type().is_signed()) {
    l.result((a >> position) & low_bits(length));
    return;
  }
  const auto unused = a.literal(a.bits()) - length.apply(Op::MinU, a.bits());
  l.result((a.apply(Op::ShrS, position) << unused).apply(Op::ShrS, unused));
}

void insert_field(Lowering& l) {
  const auto position = field_operand(l, 3), field = low_bits(field_operand(l, 4)) << position;
  l.result((l.source(2) & ~field) | ((l.source(1) << position) & field));
}

void find_highest_bit(Lowering& l) {
  auto a = l.source(1);
  if (l.type().is_signed()) a = a ^ a.apply(Op::ShrS, a.bits() - 1);
  const auto zeros = l.emit(Op::LeadingZeros, a.bits(), {a}).resized(32);
  l.result(a.equals(0).select(zeros.literal(all_ones(32)),
                              l.has("shiftamt") ? zeros : zeros.literal(a.bits() - 1) - zeros));
}

void permute_bytes(Lowering& l) {
  l.allow_only({});
  const auto bytes = (l.source(2).resized(64) << 32) | l.source(1).resized(64);
  const auto selectors = l.source(3);
  auto result = l.constant(0, 32);
  for (std::uint64_t i = 0; i < 4; ++i) {
    const auto selector = selectors >> (4 * i);
    const auto byte = (bytes >> ((selector & 7) << 3).resized(64)).resized(8);
    result = result | ((selector & 8).equals(0).select(byte, byte.apply(Op::ShrS, 7)).resized(32) << (8 * i));
  }
  l.result(result);
}

void lookup_logic(Lowering& l) {
  l.allow_only({});
  const auto a = l.source(1), b = l.source(2), c = l.source(3);
  auto result = l.constant(0, 32);
  for (unsigned row = 0; row < 8; ++row) {
    if ((l.operand(4).value >> row & 1) == 0) continue;
    result = result | (((row & 4) != 0 ? a : ~a) & ((row & 2) != 0 ? b : ~b) & ((row & 1) != 0 ? c : ~c));
  }
  l.result(result);
}

void dot_product_of_bytes(Lowering& l) {
  auto sum = l.source(3);
  for (std::uint64_t shift = 0; shift < 32; shift += 8) {
    sum = sum + (l.source(1) >> shift).resized(8).resized(32, l.type(1).is_signed()) *
                    (l.source(2) >> shift).resized(8).resized(32, l.type().is_signed());
  }
  l.result(sum);
}

void absolute_difference(Lowering& l) {
  const auto a = l.source(1), b = l.source(2);
  l.result(a.apply(l.type().is_signed() ? Op::LessS : Op::LessU, b).select(b - a, a - b) + l.source(3));
}

void compare(Lowering& l) {
  const auto a = l.source(1), b = l.source(2);
  const Op less = l.type().is_signed() ? Op::LessS : Op::LessU;
  const auto& relation = l.instruction().modifiers.front();
  if (relation == "eq" || relation == "ne") {
    write_comparison(l, relation == "eq" ? a.equals(b) : ~a.equals(b));
  } else if (relation == "lt" || relation == "lo" || relation == "ge" || relation == "hs") {
    write_comparison(l, relation[0] == 'l' ? a.apply(less, b) : ~a.apply(less, b));
  } else if (relation == "gt" || relation == "hi" || relation == "le" || relation == "ls") {
    write_comparison(l, relation[0] == 'l' ? ~b.apply(less, a) : b.apply(less, a));
  } else {
    l.unsupported();
  }
}

void select_by_sign(Lowering& l) {
  l.allow_only({});
  const auto chooser = l.source(3);
  const auto first = l.type().is_float()
                         ? l.emit(Op::FCompare, 1, {chooser, chooser.literal(0)}, kGreater | kEqual)
                         : ~chooser.apply(Op::LessS, 0);
  l.result(first.select(l.source(1, l.type(1)), l.source(2, l.type(1))));
}

/// Also packs and unpacks: mov.b64 d, {low, high}.
void move(Lowering& l) {
  l.allow_only({});
  const auto type = l.type();
  const auto &targets = l.operand(0).items, &sources = l.operand(1).items;
  const auto parts = static_cast<unsigned>(std::max(targets.size(), sources.size()));
  if (parts == 0) {
    l.result(l.source(1));
    return;
  }
  if ((parts != 2 && parts != 4) || type.bits / parts < 8) l.unsupported();
  const unsigned part_bits = type.bits / parts;
  auto whole = sources.empty() ? l.source(1) : l.constant(0, type.bits);
  for (std::uint64_t i = 0; i < sources.size(); ++i) {
    whole = whole | (l.read(sources[i], {'b', part_bits}).resized(type.bits) << (i * part_bits));
  }
  for (std::uint64_t i = 0; i < targets.size(); ++i)
    l.write(targets[i], (whole >> (i * part_bits)).resized(part_bits));
  if (targets.empty()) l.result(whole);
}

template <Op Operation>
void bitwise_unary(Lowering& l) {
  const auto value = l.emit(Operation, l.type().bits, {l.source(1)});
  l.result(Operation == Op::ReverseBits ? value : value.resized(32));
}

}  // namespace

void write_comparison(Lowering& l, Term outcome) {
  const auto combined = [&](Term value) {
    if (!l.has("and") && !l.has("or") && !l.has("xor")) return value;
    return value.apply(l.has("and") ? Op::And : l.has("or") ? Op::Or : Op::Xor, l.source(3, kPredicate));
  };
  const auto holds = combined(outcome), fails = combined(~outcome);
  if (l.instruction().opcode == "set") {
    l.result(
        holds.select(l.constant(l.type(1).is_float() ? 0x3f800000 : all_ones(32), 32), l.constant(0, 32)));
  } else if (l.operand(0).items.size() == 2) {
    l.write(l.operand(0).items[0], holds);
    l.write(l.operand(0).items[1], fails);
  } else {
    l.result(holds);
  }
}

void add_integer_instructions(Lowering::Table& table) {
  table["add"] = table["addc"] = additive<Op::Add>;
  table["sub"] = table["subc"] = additive<Op::Sub>;
  table["mul"] = table["mul24"] = [](Lowering& l) { l.result(product(l)); };
  table["mad"] = table["madc"] = table["mad24"] = multiply_add;
  table["div"] = binary<Op::DivS, Op::DivU>;
  table["rem"] = binary<Op::RemS, Op::RemU>;
  table["min"] = binary<Op::MinS, Op::MinU>;
  table["max"] = binary<Op::MaxS, Op::MaxU>;
  table["and"] = binary<Op::And>;
  table["or"] = binary<Op::Or>;
  table["xor"] = binary<Op::Xor>;
  table["not"] = [](Lowering& l) { l.result(~l.source(1)); };
  table["cnot"] = [](Lowering& l) { l.result(l.source(1).equals(0).resized(l.type().bits)); };
  table["neg"] = [](Lowering& l) { l.result(l.constant(0, l.type().bits) - l.source(1)); };
  table["abs"] = [](Lowering& l) {
    const auto a = l.source(1);
    l.result(a.apply(Op::MaxS, a.literal(0) - a));
  };
  table["shl"] = shift<Op::Shl>;
  table["shr"] = shift<Op::ShrS, Op::ShrU>;
  table["shf"] = funnel_shift;
  table["bfe"] = extract_field;
  table["bfi"] = insert_field;
  table["bfind"] = find_highest_bit;
  table["popc"] = bitwise_unary<Op::PopCount>;
  table["clz"] = bitwise_unary<Op::LeadingZeros>;
  table["brev"] = bitwise_unary<Op::ReverseBits>;
  table["prmt"] = permute_bytes;
  table["lop3"] = lookup_logic;
  table["dp4a"] = dot_product_of_bytes;
  table["sad"] = absolute_difference;
  table["setp"] = table["set"] = compare;
  table["selp"] = [](Lowering& l) { l.result(l.source(3, kPredicate).select(l.source(1), l.source(2))); };
  table["slct"] = select_by_sign;
  table["mov"] = move;
}

}  // namespace outspan::ptx

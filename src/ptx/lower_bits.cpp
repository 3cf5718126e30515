// Logic, shifts, bit fields and permutations.
#include "ptx/fold.hpp"
#include "ptx/lowering.hpp"

namespace outspan::ptx {
namespace {

constexpr ScalarType kU32{'u', 32}, kPredicate{'p', 1};

template <Op Operation>
void logic(Lowering& l) {
  l.allow_only({});
  l.result(l.source(1).apply(Operation, l.source(2)));
}

template <bool IsBitwise>
void complement(Lowering& l) {
  l.allow_only({});
  l.result(IsBitwise ? ~l.source(1) : l.source(1).equals(0).resized(l.type().bits));
}

void lookup_logic(Lowering& l) {
  l.allow_only({"and", "or"});
  const auto a = l.source(1, kU32), b = l.source(2, kU32), c = l.source(3, kU32);
  if (l.operand(4).kind != Operand::Kind::Integer) l.unsupported();
  auto result = l.constant(0, 32);
  for (unsigned row = 0; row < 8; ++row) {
    if ((l.operand(4).value >> row & 1) == 0) continue;
    result = result | (((row & 4) != 0 ? a : ~a) & ((row & 2) != 0 ? b : ~b) & ((row & 1) != 0 ? c : ~c));
  }
  const auto& targets = l.operand(0).items;
  if (targets.size() != 2) return l.result(result);
  l.write(targets[1], (~result.equals(0)).apply(l.has("and") ? Op::And : Op::Or, l.source(5, kPredicate)));
  l.write(targets[0], result);
}

/// Shift counts are 32 bits wide whatever is shifted.
template <Op Signed, Op Unsigned = Signed>
void shift(Lowering& l) {
  l.allow_only({});
  const auto type = l.type();
  const auto count = type.bits < 32 ? l.source(2, kU32).apply(Op::MinU, type.bits) : l.source(2, kU32);
  l.result(l.source(1).apply(type.is_signed() ? Signed : Unsigned, count.resized(type.bits)));
}

/// An operand that counts bits of a word, by the instruction's mode.
Term bit_count(Lowering& l, std::size_t index) {
  return l.has("clamp") ? l.source(index, kU32).apply(Op::MinU, 32) : l.source(index, kU32) & 31;
}

Term low_bits(Term count) { return (count.literal(1) << count) - 1; }

/// The low `length` bits of `value`, widened again; `length` is at most the width.
Term extended(Term value, Term length, bool is_signed) {
  const auto unused = value.literal(value.bits()) - length;
  return (value << unused).apply(is_signed ? Op::ShrS : Op::ShrU, unused);
}

void funnel_shift(Lowering& l) {
  l.allow_only({"l", "r", "clamp", "wrap"});
  const auto count = bit_count(l, 3), rest = count.literal(32) - count;
  l.result((l.source(2) << (l.has("l") ? count : rest)) | (l.source(1) >> (l.has("l") ? rest : count)));
}

void make_mask(Lowering& l) {
  l.allow_only({"clamp", "wrap"});
  l.result(low_bits(bit_count(l, 2)) << bit_count(l, 1));
}

void extend(Lowering& l) {
  l.allow_only({"clamp", "wrap"});
  l.result(extended(l.source(1), bit_count(l, 2), l.type().is_signed()));
}

Term field_operand(Lowering& l, std::size_t index) {
  return (l.source(index, kU32) & 0xff).resized(l.type().bits);
}

void extract_field(Lowering& l) {
  l.allow_only({});
  const auto a = l.source(1), position = field_operand(l, 2), length = field_operand(l, 3);
  l.result(l.type().is_signed()
               ? extended(a.apply(Op::ShrS, position), length.apply(Op::MinU, a.bits()), true)
               : (a >> position) & low_bits(length));
}

void insert_field(Lowering& l) {
  l.allow_only({});
  const auto position = field_operand(l, 3), field = low_bits(field_operand(l, 4)) << position;
  l.result((l.source(2) & ~field) | ((l.source(1) << position) & field));
}

template <Op Operation>
void unary(Lowering& l) {
  l.allow_only({});
  const auto value = l.emit(Operation, l.type().bits, {l.source(1)});
  l.result(Operation == Op::ReverseBits ? value : value.resized(32));
}

void find_highest_bit(Lowering& l) {
  l.allow_only({"shiftamt"});
  auto a = l.source(1);
  if (l.type().is_signed()) a = a ^ a.apply(Op::ShrS, a.bits() - 1);
  const auto zeros = l.emit(Op::LeadingZeros, a.bits(), {a}).resized(32);
  l.result(a.equals(0).select(zeros.literal(all_ones(32)),
                              l.has("shiftamt") ? zeros : zeros.literal(a.bits() - 1) - zeros));
}

/// Works out how many set bits lie below the one that is wanted, and then finds it by bisection.
void find_nth_bit(Lowering& l) {
  l.allow_only({});
  const auto mask = l.source(1, kU32), base = l.source(2, kU32), offset = l.source(3, kU32);
  const auto set_below = [&](Term position) { return l.emit(Op::PopCount, 32, {mask & low_bits(position)}); };
  const auto rank = offset + offset.apply(Op::LessS, 0).select(set_below(base + 1), set_below(base) - 1);
  auto position = mask.literal(0);
  for (std::uint64_t step = 16; step > 0; step /= 2)
    position = rank.below(set_below(position + step)).select(position, position + step);
  const auto is_at_base = offset.equals(0);
  const auto exists =
      is_at_base.select(((mask >> base) & 1).equals(1), rank.below(set_below(mask.literal(32))));
  l.result(exists.select(is_at_base.select(base, position), mask.literal(all_ones(32))));
}

/// A mode is a table of four selectors, of which the operand picks one.
Term byte_selectors(Lowering& l) {
  static const std::map<std::string_view, std::uint64_t> modes{
      {"f4e", 0x6543'5432'4321'3210}, {"b4e", 0x0123'7012'6701'5670}, {"rc8", 0x3333'2222'1111'0000},
      {"ecl", 0x3333'3222'3211'3210}, {"ecr", 0x3210'2210'1110'0000}, {"rc16", 0x3232'1010'3232'1010}};
  const auto operand = l.source(3, kU32);
  for (const auto& [mode, table] : modes) {
    if (l.has(mode)) return (l.constant(table, 64) >> ((operand & 3) << 4).resized(64)).resized(32);
  }
  return operand;
}

void permute_bytes(Lowering& l) {
  l.allow_only({"f4e", "b4e", "rc8", "ecl", "ecr", "rc16"});
  const auto a = l.source(1), b = l.source(2), selectors = byte_selectors(l);
  auto result = l.constant(0, 32);
  for (std::uint64_t i = 0; i < 4; ++i) {
    const auto selector = selectors >> (4 * i);
    const auto shifted = (selector & 4).equals(0).select(a, b) >> ((selector & 3) << 3);
    const auto byte = (selector & 8).equals(0).select(shifted, (shifted << 24).apply(Op::ShrS, 31)) & 0xff;
    result = result | (byte << (8 * i));
  }
  l.result(result);
}

}  // namespace

void add_bit_instructions(Lowering::Table& table) {
  table["and"] = logic<Op::And>;
  table["or"] = logic<Op::Or>;
  table["xor"] = logic<Op::Xor>;
  table["not"] = complement<true>;
  table["cnot"] = complement<false>;
  table["lop3"] = lookup_logic;
  table["shl"] = shift<Op::Shl>;
  table["shr"] = shift<Op::ShrS, Op::ShrU>;
  table["shf"] = funnel_shift;
  table["bmsk"] = make_mask;
  table["szext"] = extend;
  table["bfe"] = extract_field;
  table["bfi"] = insert_field;
  table["popc"] = unary<Op::PopCount>;
  table["clz"] = unary<Op::LeadingZeros>;
  table["brev"] = unary<Op::ReverseBits>;
  table["bfind"] = find_highest_bit;
  table["fns"] = find_nth_bit;
  table["prmt"] = permute_bytes;
}

}  // namespace outspan::ptx

// The many forms of `cvt`.
#include <bit>

#include "ptx/fold.hpp"
#include "ptx/reals.hpp"

namespace outspan::ptx {
namespace {

constexpr ScalarType kS32{'s', 32};
constexpr RealType kSingle, kHalf{Format::Half, 16};
constexpr std::uint64_t kSignOfSingle = 0x80000000, kNanOfSingle = 0x7fffffff;

std::uint64_t single(float number) { return std::bit_cast<std::uint32_t>(number); }

void convert_integer(Lowering& l) {
  l.allow_only({"sat"});
  const auto from = l.type(), to = l.type(1);
  auto value = l.source(1);
  if (l.has("sat")) {
    const auto highest = all_ones(to.bits - (to.is_signed() ? 1 : 0));
    if (from.is_signed() && (!to.is_signed() || to.bits < from.bits))
      value = value.apply(Op::MaxS, to.is_signed() ? ~highest : 0);
    if (highest < all_ones(from.bits - (from.is_signed() ? 1 : 0)))
      value = value.apply(from.is_signed() ? Op::MinS : Op::MinU, highest);
  }
  l.result(value.resized(to.bits, from.is_signed()), to.is_signed());
}

/// cvt.pack.sat.u8.s32.b32 d, a, b, c
void pack_integers(Lowering& l) {
  l.allow_only({"pack", "sat", "u4", "s4", "u2", "s2"});
  for (const char kind : {'u', 's'}) {
    for (const unsigned bits : {2, 4, 8, 16}) {
      if (!l.has(kind + std::to_string(bits))) continue;
      const auto part = [&](std::size_t index) {
        return clamped(l.source(index, kS32), {kind, bits}) & all_ones(bits);
      };
      const auto pair = part(1) << bits | part(2);
      return l.result(bits == 16 ? pair : pair | l.source(3, kS32) << (2 * bits));
    }
  }
  l.unsupported();
}

/// Drops the last `dropped` bits of a float, to nearest even.
Term rounded_off(Term value, unsigned dropped) {
  return (value + all_ones(dropped - 1) + ((value >> dropped) & 1)) >> dropped;
}

/// `.sat` and `.relu`, which may as well come before the rounding.
Term limited(Lowering& l, Term value) {
  if (l.has("sat")) return l.emit(Op::FSaturate, value.bits(), {value});
  return l.has("relu") ? relation(value, kLess | kEqual, value.literal(0)).select(value.literal(0), value)
                       : value;
}

Term to_tensor_float(Lowering& l, Term value) {
  constexpr unsigned kDropped = 13;
  auto size = value & ~kSignOfSingle;
  size = (l.has("rn") ? rounded_off(size, kDropped)
                      : (size + (l.has("rna") ? 1 << (kDropped - 1) : 0)) >> kDropped)
         << kDropped;
  if (l.has("satfinite")) size = size.apply(Op::MinU, kSingle.infinity() - (1 << kDropped));
  return relation(value, kUnordered, value)
      .select(value.literal(kNanOfSingle & ~all_ones(kDropped)), size | (value & kSignOfSingle));
}

/// To e4m3 or e5m2, to nearest, and never to infinity.
Term to_byte(Lowering& l, Term value) {
  if (!l.has("rn") || !l.has("satfinite")) l.unsupported();
  const bool is_e4m3 = l.has("e4m3x2");
  const unsigned fraction_bits = is_e4m3 ? 3 : 2;
  const auto least_normal = single(is_e4m3 ? 0x1p-6F : 0x1p-14F);
  const auto size = (value & ~kSignOfSingle).apply(Op::MinU, single(is_e4m3 ? 448 : 57344));
  const auto normal = rounded_off(size - (least_normal - (1 << 23)), 23 - fraction_bits);
  // The last bit of this float is worth as much as the least subnormal number.
  const auto counter = size.literal(least_normal + ((23 - fraction_bits) << 23));
  const auto subnormal = size.apply(Op::FAdd, counter) - counter;
  const auto result = size.below(least_normal).select(subnormal, normal) | ((value >> 24) & 0x80);
  return relation(value, kUnordered, value).select(value.literal(0x7f), result).resized(8);
}

/// Either is a half with fewer bits, and e4m3 has another bias.
Term from_byte(Lowering& l, Term byte) {
  const auto high = byte.resized(16) << 8;
  if (l.type_name() == "e5m2x2") return widened(high, kHalf);
  const auto value = widened(high.apply(Op::ShrS, 1) & 0xbfff, kHalf);
  return (byte & 0x7f).equals(0x7f).select(value.literal(kNanOfSingle), value.apply(Op::FMul, single(256)));
}

bool is_byte_pair(std::string_view type) { return type == "e4m3x2" || type == "e5m2x2"; }

/// Rounds twice on the way to 16 bits. That is harmless if the first rounding goes in the same direction as
/// the second or, ahead of one to nearest, to the odd neighbour.
Term to_single_or_double(Lowering& l, Op op, Term value, RealType to) {
  const auto rounded = [&](Rounding rounding) {
    return l.emit(op, std::max(to.bits, 32U), {value}, raw(rounding));
  };
  const bool is_exact =
      op != Op::FResize && (value.bits() <= 16 || to.format == Format::Half);  // or too large
  if (is_exact) return rounded(Rounding::Nearest);
  if (!to.is_narrow() || rounding_of(l) != Rounding::Nearest) return rounded(rounding_of(l));
  const auto down = rounded(Rounding::Down);
  return (down & 1).equals(0).select(rounded(Rounding::Up), down);
}

Term to_real(Lowering& l, Term value, RealType to) {
  auto result = narrowed(limited(l, value), to, rounding_of(l));
  if (l.has("satfinite")) result = result - (result & ~to.sign_bit()).equals(to.infinity()).resized(to.bits);
  return l.has("ftz") && to.bits == 32 ? flushed(result, to) : result;
}

/// The numbers to convert, as floats or doubles, in the order in which they are packed.
std::vector<Term> real_inputs(Lowering& l) {
  if (is_byte_pair(l.type_name()))
    return {from_byte(l, element(l.source(1), 0, 8)), from_byte(l, element(l.source(1), 1, 8))};
  const auto from = real_type(l);
  std::vector<Term> inputs;
  for (auto index = l.instruction().operands.size(); index-- > 1;) {
    for (unsigned i = 0; i < from.count; ++i) {
      const auto value = element(l.source(index), i, from.bits);
      inputs.push_back(l.has("ftz") && from.bits == 32 ? flushed(value, from) : widened(value, from));
    }
  }
  return inputs;
}

Term convert_real(Lowering& l, Term value) {
  const auto to = l.type(1);
  const bool truncates_anyway = !to.is_float() && l.has("rzi");
  if (!truncates_anyway && (l.has("rni") || l.has("rzi") || l.has("rmi") || l.has("rpi")))
    value = l.emit(Op::FRoundToInteger, value.bits(), {value}, raw(rounding_of(l)));
  if (!to.is_float()) return l.emit(to.is_signed() ? Op::ToSigned : Op::ToUnsigned, to.bits, {value});
  if (is_byte_pair(l.type_name(1))) return to_byte(l, limited(l, value));
  if (l.type_name(1) == "tf32") return to_tensor_float(l, limited(l, value));
  const auto type = real_type(l, 1);
  if (value.bits() == 64 && type.bits < 64) value = to_single_or_double(l, Op::FResize, value, type);
  if (value.bits() < type.bits) value = l.emit(Op::FResize, 64, {value});
  return to_real(l, value, type);
}

void convert(Lowering& l) {
  if (l.has("pack")) return pack_integers(l);
  const auto from = l.type(), to = l.type(1);
  if (from.bits < 8 || to.bits < 8) l.unsupported();
  if (!from.is_float() && !to.is_float()) return convert_integer(l);
  l.allow_only(
      {"rn", "rz", "rm", "rp", "rna", "rni", "rzi", "rmi", "rpi", "ftz", "sat", "relu", "satfinite"});
  const bool is_tensor_float = l.type_name(1) == "tf32";
  if ((l.has("rna") && !is_tensor_float) ||
      ((is_tensor_float || l.type_name(1).ends_with("x2")) && (!from.is_float() || from.bits == 64)))
    l.unsupported();
  if (!from.is_float()) {
    const auto type = real_type(l, 1);
    return l.result(to_real(
        l, to_single_or_double(l, from.is_signed() ? Op::FromSigned : Op::FromUnsigned, l.source(1), type),
        type));
  }
  auto values = real_inputs(l);
  if (values.size() != (l.type_name(1).ends_with("x2") ? 2 : 1)) l.unsupported();
  for (auto& value : values) value = convert_real(l, value);
  l.result(packed(values), to.is_signed());
}

}  // namespace

void add_conversion_instructions(Lowering::Table& table) { table["cvt"] = convert; }

}  // namespace outspan::ptx

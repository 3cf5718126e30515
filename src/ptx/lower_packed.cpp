// Arithmetic on the bytes and half-words within a word: dot products and the video instructions.
#include <algorithm>

#include "ptx/fold.hpp"
#include "ptx/lowering.hpp"

namespace outspan::ptx {
namespace {

constexpr ScalarType kU32{'u', 32};

/// An element of a word, widened to a word.
Term field(Term word, unsigned index, unsigned bits, bool is_signed) {
  return (word << (32 - (index + 1) * bits)).apply(is_signed ? Op::ShrS : Op::ShrU, 32 - bits);
}

Term with_field(Term word, unsigned index, unsigned bits, Term value) {
  return (word & ~(all_ones(bits) << (index * bits))) | ((value & all_ones(bits)) << (index * bits));
}

template <unsigned Count>
void dot_product(Lowering& l) {
  l.allow_only({"lo", "hi"});
  auto sum = l.source(3, kU32);
  for (unsigned i = 0; i < Count; ++i) {
    sum = sum + field(l.source(1, kU32), i, 32 / Count, l.type(1).is_signed()) *
                    field(l.source(2, kU32), l.has("hi") ? i % 2 + 2 : i, 8, l.type().is_signed());
  }
  l.result(sum);
}

Term compare(Lowering& l, Term a, Term b) {
  if (l.has("eq") || l.has("ne")) return l.has("eq") ? a.equals(b) : ~a.equals(b);
  if (l.has("lt") || l.has("ge")) return l.has("lt") ? a.apply(Op::LessS, b) : ~a.apply(Op::LessS, b);
  if (!l.has("gt") && !l.has("le")) l.unsupported();
  return l.has("gt") ? b.apply(Op::LessS, a) : ~b.apply(Op::LessS, a);
}

/// What the opcode names, on signed numbers that have room for the result.
Term primary_operation(Lowering& l, Term a, Term b) {
  const auto is = [&](std::string_view stem) { return l.instruction().opcode.starts_with(stem); };
  if (is("vadd")) return a + b;
  if (is("vsub")) return a - b;
  if (is("vabsdiff")) return (a - b).apply(Op::MaxS, b - a);
  if (is("vmin") || is("vmax")) return a.apply(is("vmin") ? Op::MinS : Op::MaxS, b);
  if (is("vset")) return compare(l, a, b).resized(a.bits());
  if (is("vavrg")) return (a + b + (~(a + b).apply(Op::LessS, 0)).resized(a.bits())).apply(Op::ShrS, 1);
  const auto count = l.has("clamp") ? b.apply(Op::MinU, 32) : b & 31;
  if (is("vshr")) return a.apply(Op::ShrS, count);
  return ((a << count) << 30).apply(Op::ShrS, 30);  // Intermediate results have 34 bits.
}

/// The digits of an operand's selector, last first; each must be below `limit`.
std::vector<unsigned> selection(Lowering& l, std::string_view selector, unsigned limit) {
  std::vector<unsigned> indices;
  for (const char digit : selector.substr(1) | std::views::reverse) {
    if (indices.emplace_back(digit - '0') >= limit) l.unsupported();
  }
  return indices;
}

/// vadd4 d.mask, a.selector, b.selector, c
template <unsigned Count>
void simd_video(Lowering& l) {
  l.allow_only({"sat", "add", "eq", "ne", "lt", "le", "gt", "ge"});
  constexpr unsigned kBits = 32 / Count;
  const auto [target, mask] = split_selector(l.operand(0));
  const std::array sources{split_selector(l.operand(1)), split_selector(l.operand(2))};
  const auto input = [&](unsigned side, unsigned index) {
    auto chosen = side * Count + index;
    if (const auto& selector = sources.at(side).second; !selector.empty()) {
      if (selector.size() != Count + 1) l.unsupported();
      chosen = selection(l, selector, 2 * Count)[index];
    }
    return field(l.read(sources.at(chosen / Count).first, kU32), chosen % Count, kBits,
                 l.type(1 - side).is_signed());
  };
  auto result = l.source(3, kU32);
  for (unsigned i = 0; i < Count; ++i) {
    if (!mask.empty() && std::ranges::count(selection(l, mask, Count), i) == 0) continue;
    auto value = primary_operation(l, input(0, i), input(1, i));
    if (l.has("sat")) value = clamped(value, {l.type(2).kind, kBits});
    result = l.has("add") ? result + value : with_field(result, i, kBits, value);
  }
  l.write(target, result);
}

/// The byte, half-word or word that a scalar video instruction's operand names.
struct Part {
  Operand whole;
  unsigned index = 0, bits = 32;
};

Part part_of(Lowering& l, std::size_t index) {
  const auto [whole, selector] = split_selector(l.operand(index));
  if (selector.empty()) return {whole};
  if (selector.size() != 2) l.unsupported();
  const unsigned bits = selector[0] == 'b' ? 8 : 16;
  return {whole, selection(l, selector, 32 / bits)[0], bits};
}

Term read_part(Lowering& l, std::size_t index, bool is_signed) {
  const auto part = part_of(l, index);
  return field(l.read(part.whole, kU32), part.index, part.bits, is_signed).resized(64, is_signed);
}

void scalar_video(Lowering& l) {
  l.allow_only({"sat", "add", "min", "max", "clamp", "wrap", "eq", "ne", "lt", "le", "gt", "ge"});
  const auto type = l.instruction().opcode == "vset" ? kU32 : l.type(2);
  const auto target = part_of(l, 0);
  auto value =
      primary_operation(l, read_part(l, 1, l.type(1).is_signed()), read_part(l, 2, l.type().is_signed()));
  if (l.has("sat")) value = clamped(value, {type.kind, target.bits});
  if (l.has("add") || l.has("min") || l.has("max"))
    value = value.apply(l.has("add")   ? Op::Add
                        : l.has("min") ? Op::MinS
                                       : Op::MaxS,
                        read_part(l, 3, type.is_signed()));
  value = value.resized(32);
  l.write(target.whole,
          target.bits == 32 ? value : with_field(l.source(3, kU32), target.index, target.bits, value));
}

void video_multiply_add(Lowering& l) {
  l.allow_only({"sat", "po", "shr7", "shr15"});
  const bool is_signed = l.type(1).is_signed() || l.type().is_signed();
  auto value = read_part(l, 1, l.type(1).is_signed()) * read_part(l, 2, l.type().is_signed()) +
               read_part(l, 3, is_signed) + (l.has("po") ? 1 : 0);
  value = value.apply(is_signed ? Op::ShrS : Op::ShrU, l.has("shr7") ? 7 : l.has("shr15") ? 15 : 0);
  if (l.has("sat")) value = is_signed ? clamped(value, {'s', 32}) : value.apply(Op::MinU, all_ones(32));
  l.result(value.resized(32));
}

}  // namespace

std::pair<Operand, std::string> split_selector(const Operand& operand) {
  const auto dot = operand.name.rfind('.');
  const auto selector = dot == std::string::npos ? "" : operand.name.substr(dot + 1);
  if (selector.size() < 2 || (selector[0] != 'b' && selector[0] != 'h')) return {operand, ""};
  auto whole = operand;
  whole.name.resize(dot);
  return {whole, selector};
}

void add_packed_instructions(Lowering::Table& table) {
  table["dp4a"] = dot_product<4>;
  table["dp2a"] = dot_product<2>;
  for (const auto* opcode : {"vadd4", "vsub4", "vavrg4", "vabsdiff4", "vmin4", "vmax4", "vset4"})
    table[opcode] = simd_video<4>;
  for (const auto* opcode : {"vadd2", "vsub2", "vavrg2", "vabsdiff2", "vmin2", "vmax2", "vset2"})
    table[opcode] = simd_video<2>;
  for (const auto* opcode : {"vadd", "vsub", "vabsdiff", "vmin", "vmax", "vshl", "vshr", "vset"})
    table[opcode] = scalar_video;
  table["vmad"] = video_multiply_add;
}

}  // namespace outspan::ptx

#include "ptx/reals.hpp"

namespace outspan::ptx {

std::uint64_t RealType::infinity() const {
  if (is_narrow()) return format == Format::Half ? 0x7c00 : 0x7f80;
  return bits == 32 ? 0x7f800000 : 0x7ff0000000000000;
}

RealType real_type(const Lowering& l, std::size_t from_last) {
  static const std::map<std::string_view, RealType> types{
      {"f16", {Format::Half, 16}},         {"f16x2", {Format::Half, 16, 2}}, {"bf16", {Format::Bfloat, 16}},
      {"bf16x2", {Format::Bfloat, 16, 2}}, {"f32", {Format::Plain, 32}},     {"f64", {Format::Plain, 64}}};
  const auto found = types.find(l.type_name(from_last));
  if (found == types.end()) l.unsupported();
  return found->second;
}

Rounding rounding_of(const Lowering& l) {
  if (l.has("rz") || l.has("rzi")) return Rounding::Zero;
  if (l.has("rm") || l.has("rmi")) return Rounding::Down;
  return l.has("rp") || l.has("rpi") ? Rounding::Up : Rounding::Nearest;
}

Term relation(Term a, unsigned relations, Term b) {
  return a.lowering->emit(Op::FCompare, 1, {a, b}, relations);
}

Term flushed(Term element, RealType type) {
  if (!type.is_narrow()) return element.lowering->emit(Op::FFlush, type.bits, {element});
  return (element & type.infinity()).equals(0).select(element & type.sign_bit(), element);
}

Term widened(Term element, RealType type) {
  return type.is_narrow() ? element.lowering->emit(Op::FResize, 32, {element}, 0, type.format) : element;
}

Term narrowed(Term value, RealType type, Rounding rounding) {
  return type.is_narrow() ? value.lowering->emit(Op::FResize, 16, {value}, raw(rounding), type.format)
                          : value;
}

}  // namespace outspan::ptx

#include "ptx/module.hpp"

#include <algorithm>
#include <bit>

#include "base/text.hpp"

namespace outspan::ptx {

std::optional<ScalarType> scalar_type(std::string_view name) {
  if (name == "pred") return ScalarType{'p', 1};
  if (name == "bf16" || name == "e4m3x2" || name == "e5m2x2") return ScalarType{'f', 16};
  if (name == "f16x2" || name == "bf16x2" || name == "tf32") return ScalarType{'f', 32};
  if (name.empty() || std::string_view("bsuf").find(name[0]) == std::string_view::npos) return std::nullopt;
  const auto bits = parse_count(name.substr(1)).value_or(0);
  if (bits < 8 || bits > 128 || !std::has_single_bit(bits)) return std::nullopt;
  return ScalarType{name[0], static_cast<unsigned>(bits)};
}

std::uint64_t Operand::bits_as(ScalarType type) const {
  if (!type.is_float() || kind == (type.bits == 32 ? Kind::Single : Kind::Double)) return value;
  auto number = static_cast<double>(static_cast<std::int64_t>(value));
  if (kind == Kind::Single) number = std::bit_cast<float>(static_cast<std::uint32_t>(value));
  if (kind == Kind::Double) number = std::bit_cast<double>(value);
  return type.bits == 32 ? std::bit_cast<std::uint32_t>(static_cast<float>(number))
                         : std::bit_cast<std::uint64_t>(number);
}

bool Instruction::has(std::string_view modifier) const {
  return std::ranges::find(modifiers, modifier) != modifiers.end();
}

std::string Instruction::spelling() const {
  return modifiers.empty() ? opcode : opcode + "." + joined(modifiers, ".");
}

}  // namespace outspan::ptx

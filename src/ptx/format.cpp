#include "ptx/format.hpp"

#include <algorithm>

namespace outspan::ptx {
namespace {

bool is_among(char letter, std::string_view letters) {
  return letters.find(letter) != std::string_view::npos;
}

/// Removes the letters at the start of `text` that are among `letters`, and returns them.
std::string_view take(std::string_view& text, std::string_view letters) {
  const auto taken = text.substr(0, text.find_first_not_of(letters));
  text.remove_prefix(taken.size());
  return taken;
}

/// Nothing if there are too many.
std::optional<std::uint32_t> add_argument(PrintFormat& format, std::uint32_t bytes) {
  if (format.arguments == kMostPrintArguments) return std::nullopt;
  ++format.arguments;
  const auto offset = static_cast<std::uint32_t>(round_up(format.argument_bytes, bytes));
  format.argument_bytes = offset + bytes;
  return offset;
}

Conversion::Amount read_amount(std::string_view& text, PrintFormat& format) {
  if (text.starts_with('*'))
    return text.remove_prefix(1), Conversion::Amount{.offset = add_argument(format, 4)};
  Conversion::Amount amount;
  for (const char digit : take(text, "0123456789"))
    amount.written = std::min(amount.written.value_or(0) * 10 + (digit - '0'), kLongestField);
  return amount;
}

/// `inside` is all between the '%' and `type`.
Conversion read_conversion(std::string_view inside, char type, PrintFormat& format) {
  Conversion result{.flags = std::string(take(inside, "-+ #'0"))};
  std::erase(result.flags, '\'');
  result.width = read_amount(inside, format);
  if (inside.starts_with('.')) {
    inside.remove_prefix(1);
    result.precision = read_amount(inside, format);
    if (!result.precision.offset) result.precision.written = result.precision.written.value_or(0);
  }
  const auto size = take(inside, "hlLjzt");
  for (auto stars = std::ranges::count(inside, '*'); stars > 0; --stars) add_argument(format, 4);
  if (!is_among(type, kConversionTypes)) return result;

  const bool is_integer = is_among(type, "diouxX");
  const bool is_wide = is_integer ? !size.empty() && size[0] != 'h' : type != 'c';
  result.bytes = is_wide ? 8 : 4;
  result.bits = is_integer && size == "h" ? 16 : is_integer && size == "hh" ? 8 : 8 * result.bytes;
  const auto offset = add_argument(format, result.bytes);
  if (!offset || !inside.empty()) return result;
  result.offset = *offset;
  result.type = type;
  return result;
}

}  // namespace

PrintFormat parse_format(std::string_view text) {
  PrintFormat format;
  for (auto start = text.find('%'); start != std::string_view::npos; start = text.find('%')) {
    const auto whole = text.substr(start);
    text = whole.substr(1);
    const auto inside = take(text, kInsideConversion);
    auto conversion = read_conversion(inside, text.empty() ? '\0' : text[0], format);
    conversion.text = whole.substr(0, inside.size() + 2);
    text = whole.substr(conversion.text.size());
    format.conversions.push_back(std::move(conversion));
  }
  return format;
}

std::optional<std::string_view> literal_at(const Program& program, std::uint64_t address) {
  const auto offset = address - space_base(Space::Constant);
  if (offset >= program.constants.size()) return std::nullopt;
  const std::string_view rest(reinterpret_cast<const char*>(&program.constants[offset]),
                              program.constants.size() - offset);
  return rest.substr(0, rest.find('\0'));
}

}  // namespace outspan::ptx

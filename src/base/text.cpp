#include "base/text.hpp"

#include <fmt/format.h>

#include <array>
#include <bit>
#include <charconv>
#include <cmath>

namespace outspan {
namespace {

void append_utf8(char32_t letter, std::string& text) {
  const int more = letter < 0x80 ? 0 : letter < 0x800 ? 1 : letter < 0x10000 ? 2 : 3;
  text += static_cast<char>((more == 0 ? 0 : 0xff80 >> more) | (letter >> (6 * more)));
  for (int i = more; i-- > 0;) text += static_cast<char>(0x80 | ((letter >> (6 * i)) & 0x3f));
}

bool is_utf8(std::string_view text) {
  int awaited = 0;
  for (const unsigned char byte : text) {
    const int ones = std::countl_one(byte);
    if ((ones == 1) != (awaited > 0) || ones > 4) return false;
    awaited = ones > 1 ? ones - 1 : awaited - ones;
  }
  return awaited == 0;
}

std::string from_latin1(std::string_view text) {
  std::string result;
  for (const unsigned char byte : text) append_utf8(byte, result);
  return result;
}

/// `text` starts with its byte order mark.
std::string from_utf16(std::string_view text) {
  const std::size_t high = text[0] == '\xff' ? 1 : 0;
  const auto unit = [&](std::size_t at) -> char32_t {
    return static_cast<unsigned char>(text[at + high]) << 8 | static_cast<unsigned char>(text[at + 1 - high]);
  };
  std::string result;
  for (std::size_t at = 2; at + 1 < text.size(); at += 2) {
    auto letter = unit(at);
    if (letter >> 10 == 0x36 && at + 3 < text.size() && unit(at + 2) >> 10 == 0x37)
      letter = 0x10000 + ((letter & 0x3ff) << 10) + (unit(at += 2) & 0x3ff);
    append_utf8(letter, result);
  }
  return result;
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  const auto first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

std::string without_byte_order_mark(std::string text) {
  if (constexpr std::string_view kMark = "\xef\xbb\xbf"; text.starts_with(kMark)) text.erase(0, kMark.size());
  return text;
}

std::string with_plain_lines(std::string text) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) text = from_utf16(text);
  text = without_byte_order_mark(std::move(text));
  if (!is_utf8(text)) text = from_latin1(text);
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text.compare(at, 2, "\r\n") != 0) plain += text[at] == '\r' ? '\n' : text[at];
  }
  return plain;
}

std::vector<std::string> split_lines(std::string_view text) {
  std::vector<std::string> lines;
  while (!text.empty()) {
    lines.emplace_back(text.substr(0, text.find('\n')));
    text.remove_prefix(std::min(lines.back().size() + 1, text.size()));
  }
  return lines;
}

std::string lowercase(std::string_view text) {
  std::string result(text);
  for (char& letter : result) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return result;
}

std::string joined(const std::vector<std::string>& parts, std::string_view separator) {
  std::string result;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (i > 0) result += separator;
    result += parts[i];
  }
  return result;
}

std::vector<std::string> split_list(std::string_view text, Syntax syntax) {
  std::vector<std::string> parts;
  if (trimmed(text).empty()) return parts;
  const std::string_view brackets = syntax == Syntax::Cpp ? "()[]{}<>" : "()[]{}";
  int depth = 0;
  std::size_t start = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (const char quote = text[i]; syntax == Syntax::Python && (quote == '\'' || quote == '"')) {
      for (++i; i < text.size() && text[i] != quote;) i += text[i] == '\\' ? 2 : 1;
      continue;
    }
    if (const auto bracket = brackets.find(text[i]); bracket != std::string_view::npos)
      depth += bracket % 2 == 0 ? 1 : -1;
    if (text[i] == ',' && depth == 0) {
      parts.emplace_back(trimmed(text.substr(start, i - start)));
      start = i + 1;
    }
  }
  parts.emplace_back(trimmed(text.substr(start)));
  return parts;
}

std::optional<std::uint64_t> parse_count(std::string_view text) {
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc{} || end != text.end()) return std::nullopt;
  return value;
}

std::optional<double> parse_real(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc{} && end == text.end() && std::isfinite(value) ? std::optional(value)
                                                                           : std::nullopt;
}

std::optional<std::uint64_t> parse_bytes(std::string_view text) {
  text = trimmed(text);
  if (const auto exact = parse_count(text)) return exact;
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc{}) return std::nullopt;
  std::string unit = lowercase(trimmed({end, text.end()}));
  if (unit.size() == 3 && unit.ends_with("ib")) unit.resize(1);
  if (unit.ends_with('b')) unit.pop_back();
  if (!unit.empty()) {
    const auto power = std::string_view("kmgtp").find(unit);
    if (unit.size() != 1 || power == std::string_view::npos) return std::nullopt;
    number = std::ldexp(number, 10 * static_cast<int>(power + 1));
  }
  if (std::isnan(number) || number < 0 || number >= 0x1p63) return std::nullopt;
  return static_cast<std::uint64_t>(number);
}

std::string json_string(std::string_view text) {
  std::string escaped;
  for (const unsigned char letter : text) {
    const bool is_plain = letter >= ' ' && letter != '"' && letter != '\\';
    escaped += is_plain ? std::string(1, static_cast<char>(letter)) : fmt::format("\\u{:04x}", letter);
  }
  return fmt::format("\"{}\"", escaped);
}

std::string format_bytes(std::uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} byte{}", bytes, bytes == 1 ? "" : "s");
  constexpr std::array units{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  std::size_t unit = 0;
  double scaled = static_cast<double>(bytes) / 1024;
  for (; scaled >= 1024; ++unit) scaled /= 1024;
  return fmt::format("{:.4g} {}", scaled, units.at(unit));
}

}  // namespace outspan

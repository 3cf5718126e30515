#include "base/scanner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "base/error.hpp"

namespace outspan {
namespace {

constexpr std::string_view kDigits = "0123456789", kSpaces = " \t\r\n\f\v";
constexpr std::string_view kWordLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_$0123456789";
constexpr std::size_t kLongestQuote = 40;

bool continues_a_character(char byte) { return (static_cast<unsigned char>(byte) & 0xc0) == 0x80; }

}  // namespace

Scanner::Scanner(std::string_view text, std::string subject) : text_(text), subject_(std::move(subject)) {
  skip(0);
}

void Scanner::skip(std::size_t count) {
  at_ += count;
  while (true) {
    at_ = std::min(text_.find_first_not_of(kSpaces, at_), text_.size());
    const auto opening = text_.substr(at_, 2);
    if (opening == "//") {
      at_ = text_.find_first_of("\r\n", at_);
    } else if (opening == "/*") {
      const auto end = text_.find("*/", at_ + 2);
      if (end == std::string_view::npos) fail("'*/' to end the comment");
      at_ = end + 2;
    } else {
      return;
    }
  }
}

bool Scanner::sees(std::string_view symbol) const {
  const auto rest = text_.substr(at_);
  return rest.starts_with(symbol) && (symbol != ":" || !rest.starts_with("::"));
}

bool Scanner::accept(std::string_view symbol) {
  if (!sees(symbol)) return false;
  skip(symbol.size());
  return true;
}

void Scanner::expect(std::string_view symbol) {
  if (!accept(symbol)) fail(fmt::format("'{}'", symbol));
}

void Scanner::expect_end() const {
  if (!at_end()) fail("nothing more");
}

std::size_t Scanner::word_length() const {
  return std::min(text_.find_first_not_of(kWordLetters, at_), text_.size()) - at_;
}

std::optional<std::string> Scanner::word() {
  const auto found = text_.substr(at_, word_length());
  if (found.empty() || kDigits.find(found.front()) != std::string_view::npos) return std::nullopt;
  skip(found.size());
  return std::string(found);
}

std::string Scanner::qualified_name(std::string_view wanted) {
  std::string name;
  while (true) {
    const auto part = word();
    if (!part) fail(wanted);
    name += *part;
    if (!accept("::")) return name;
    name += "::";
  }
}

std::optional<std::int64_t> Scanner::integer() {
  const auto digits = text_.substr(at_, word_length());
  if (digits.find_first_of(kDigits) != 0) return std::nullopt;
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
  if (error != std::errc{} || end != digits.end()) fail("a decimal integer of at most 63 bits");
  skip(digits.size());
  return value;
}

std::optional<std::string> Scanner::quoted() {
  if (!sees("\"")) return std::nullopt;
  std::string contents;
  for (auto end = at_ + 1; end < text_.size(); ++end) {
    auto letter = text_[end];
    if (letter == '"') return skip(end + 1 - at_), contents;
    if (letter == '\\' && ++end < text_.size()) {
      const auto known = std::string_view("\\\"'nrt").find(text_[end]);
      if (known == std::string_view::npos) fail(R"(only the escapes \\, \", \', \n, \r and \t)");
      letter = "\\\"'\n\r\t"[known];
    }
    contents += letter;
  }
  fail("a '\"' to end the string");
}

void Scanner::fail(std::string_view wanted) const {
  const auto before = text_.substr(0, at_);
  const auto column = at_ - (before.rfind('\n') + 1) + 1;
  auto length = std::clamp<std::size_t>(word_length(), 1, kLongestQuote);
  while (at_ + length < text_.size() && continues_a_character(text_[at_ + length])) ++length;
  const auto found = at_end() ? "ends" : fmt::format("has {:?}", text_.substr(at_, length));
  const auto line = text_.find('\n') == std::string_view::npos
                        ? ""
                        : fmt::format("line {}, ", std::ranges::count(before, '\n') + 1);
  throw ArgumentError(fmt::format("{} {} at {}column {}. Write {}.", subject_, found, line, column, wanted));
}

}  // namespace outspan

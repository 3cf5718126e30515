#include "ptx/lexer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "base/error.hpp"
#include "base/text.hpp"
#include "ptx/limits.hpp"

namespace outspan::ptx {
namespace {

bool in_word(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
         std::string_view("_$%.").find(letter) != std::string_view::npos;
}

std::size_t through(std::string_view text, std::string_view closer, std::size_t from) {
  const auto found = text.find(closer, from);
  return found == std::string_view::npos ? text.size() : found + closer.size();
}

std::size_t word_length(std::string_view text) {
  std::size_t length = 0;
  while (length < text.size()) {
    if (text[0] == '.' && length > 0 && text[length] == '.') break;  // .reg.b32 is two directives
    if (in_word(text[length])) {
      ++length;
    } else if (text.substr(length).starts_with("::")) {  // ld.global.L1::evict_last
      length += 2;
    } else {
      break;
    }
  }
  return length;
}

}  // namespace

Lexer::Lexer(std::string_view text) {
  if (text.size() > kLongestText) {
    throw CompileError(fmt::format(
        "The kernel's PTX has {}, and the limit is {}. Divide the source, and pass large tables as arrays.",
        format_bytes(text.size()), format_bytes(kLongestText)));
  }
  for (std::uint32_t line = 1; !text.empty();) {
    std::size_t length = 1;
    if (text.starts_with("//")) {
      length = through(text, "\n", 2);
    } else if (text.starts_with("/*")) {
      length = through(text, "*/", 2);
    } else if (std::isspace(static_cast<unsigned char>(text[0])) == 0) {
      if (text[0] == '"') length = through(text, "\"", 1);
      if (in_word(text[0])) length = word_length(text);
      tokens_.push_back({text.substr(0, length), line});
    }
    line += static_cast<std::uint32_t>(std::ranges::count(text.substr(0, length), '\n'));
    text.remove_prefix(length);
  }
}

std::string_view Lexer::peek(std::size_t ahead) const {
  return position_ + ahead < tokens_.size() ? tokens_[position_ + ahead].text : std::string_view{};
}

std::string_view Lexer::take() {
  if (at_end()) fail("the text ends too early");
  return tokens_[position_++].text;
}

bool Lexer::accept(std::string_view text) {
  if (peek() != text) return false;
  ++position_;
  return true;
}

void Lexer::expect(std::string_view text) {
  if (!accept(text)) fail(fmt::format("expected '{}' but found '{:.80}'", text, peek()));
}

void Lexer::skip_line() {
  const auto line = tokens_[position_ - 1].line;
  while (!at_end() && tokens_[position_].line == line) ++position_;
}

void Lexer::fail(const std::string& problem) const {
  const auto line = tokens_.empty() ? 1 : tokens_[std::min(position_, tokens_.size() - 1)].line;
  throw CompileError(fmt::format(
      "Cannot read line {} of the kernel's PTX: {}. If it comes from an asm statement, correct that.", line,
      problem));
}

}  // namespace outspan::ptx

#pragma once
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace outspan::ptx {

/// A word (with its dots: "ld.global.f32", ".reg", "%tid.x", "1.5"), a quoted string, or one mark.
struct Token {
  std::string_view text;
  std::uint32_t line = 0;
};

/// A cursor over the tokens of a text, which must outlive it. Past the end, tokens are empty.
class Lexer {
public:
  explicit Lexer(std::string_view text);

  const std::vector<Token>& tokens() const { return tokens_; }
  bool at_end() const { return position_ >= tokens_.size(); }
  std::string_view peek(std::size_t ahead = 0) const;
  /// Fails at the end of the text.
  std::string_view take();
  bool accept(std::string_view text);
  void expect(std::string_view text);
  /// Skips what is left of the line of the token last taken.
  void skip_line();

  /// Throws CompileError about the current position.
  [[noreturn]] void fail(const std::string& problem) const;

private:
  std::vector<Token> tokens_;
  std::size_t position_ = 0;
};

}  // namespace outspan::ptx

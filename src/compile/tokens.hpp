#pragma once
#include <cstdint>
#include <functional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

/// C++ as it is written, before any preprocessing. Tokens point into the text, which must outlive them.
namespace outspan {

using Names = std::set<std::string, std::less<>>;

struct Token {
  enum class Kind : std::uint8_t { Word, Literal, Symbol };

  std::string_view text;
  std::uint32_t line = 0;
  Kind kind = Kind::Symbol;
  /// In a later branch of an #if whose first branch leaves brackets unbalanced, so its own must not count.
  bool is_alternative = false;

  bool is_word() const { return kind == Kind::Word; }
};

struct Directive {
  std::string_view text;  ///< From the # to the end of its last token.
  std::string_view name;  ///< "include"
  std::vector<Token> operands;
  std::uint32_t line = 0;
  std::size_t position = 0;  ///< How many tokens of code come before it.

  bool opens_condition() const { return name.starts_with("if"); }
  bool is_condition() const { return opens_condition() || name.starts_with("elif"); }
};

struct Tokens {
  std::vector<Token> code;
  std::vector<Directive> directives;
};

/// Takes any text whose lines end in "\n". Leaves out comments and what is under `#if 0`, and keeps every
/// branch of other conditions.
Tokens tokens_of(std::string_view text);

/// Adds each word. What std or thrust qualifies is also added as "std::word", and `using namespace std` as
/// "std::".
void add_words(std::span<const Token> tokens, Names& words);

/// Whether `word` is in `list`, which has one space between its words.
bool is_among(std::string_view word, std::string_view list);

}  // namespace outspan

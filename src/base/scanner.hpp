#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace outspan {

/// Reads the tokens of a small C-like language, skipping white space and comments. Whatever takes a token
/// leaves the scanner alone if the next one is another. Every failure is an ArgumentError with the place.
class Scanner {
public:
  /// `text` must outlive it. `subject` starts each message, as in "The signature".
  Scanner(std::string_view text, std::string subject);

  bool at_end() const { return at_ == text_.size(); }
  bool sees(std::string_view symbol) const;
  bool accept(std::string_view symbol);
  void expect(std::string_view symbol);
  void expect_end() const;

  std::optional<std::string> word();
  /// Words joined by "::".
  std::string qualified_name(std::string_view wanted);
  /// Decimal digits.
  std::optional<std::int64_t> integer();
  /// What is between double quotes, in which a backslash escapes as in C.
  std::optional<std::string> quoted();

  /// `wanted` completes "Write ...".
  [[noreturn]] void fail(std::string_view wanted) const;

private:
  void skip(std::size_t count);
  std::size_t word_length() const;

  std::string_view text_;
  std::string subject_;
  std::size_t at_ = 0;
};

}  // namespace outspan

#include "compile/tokens.hpp"

#include <algorithm>

namespace outspan {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_in_word(char c) {
  return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$' ||
         (c & 0x80) != 0;
}

class Lexer {
public:
  explicit Lexer(std::string_view text) : text_(text) {}

  /// The tokens of the next line that has any, with the lines that backslashes and comments join to it.
  std::vector<Token> next_line() {
    std::vector<Token> tokens;
    while (at_ < text_.size()) {
      if (text_[at_] == '\n' && !tokens.empty()) break;
      if (const auto blank = end_of_blank(); blank > at_) {
        advance_to(blank);
        continue;
      }
      const auto [end, kind] = end_of_token();
      tokens.push_back({text_.substr(at_, end - at_), line_, kind});
      advance_to(end);
    }
    return tokens;
  }

private:
  char letter(std::size_t at) const { return at < text_.size() ? text_[at] : '\n'; }
  bool sees(std::string_view start) const { return text_.substr(at_).starts_with(start); }

  std::size_t after(std::string_view closer, std::size_t from) const {
    const auto found = text_.find(closer, from);
    return found == std::string_view::npos ? text_.size() : found + closer.size();
  }

  void advance_to(std::size_t end) {
    for (; at_ < std::min(end, text_.size()); ++at_) line_ += text_[at_] == '\n' ? 1 : 0;
  }

  std::size_t end_of_blank() const {
    if (sees("\\\n")) return at_ + 2;
    if (sees("/*")) return after("*/", at_ + 2);
    if (!sees("//")) return at_ + (static_cast<unsigned char>(text_[at_]) <= ' ' ? 1 : 0);
    auto end = at_;
    while (end < text_.size() && (text_[end] != '\n' || text_[end - 1] == '\\')) ++end;
    return end;
  }

  /// A quote that is never closed, as in prose under an #ifdef, ends with its line.
  std::size_t end_of_quote() const {
    auto end = at_ + 1;
    while (letter(end) != text_[at_] && letter(end) != '\n') end += text_[end] == '\\' ? 2 : 1;
    return std::min(letter(end) == '\n' ? end : end + 1, text_.size());
  }

  std::pair<std::size_t, Token::Kind> end_of_token() const {
    if (text_[at_] == '"' || text_[at_] == '\'') return {end_of_quote(), Token::Kind::Literal};
    auto end = at_;
    if (is_digit(text_[at_])) {
      while (is_in_word(letter(end)) || letter(end) == '.' ||
             (letter(end) == '\'' && is_in_word(letter(end + 1))))
        ++end;
      return {end, Token::Kind::Literal};
    }
    while (is_in_word(letter(end))) ++end;
    if (end == at_) {
      const auto pair = text_.substr(at_, 2);
      return {at_ + (is_among(pair, ":: -> == != <= << ##") ? 2 : 1), Token::Kind::Symbol};
    }
    if (letter(end) != '"' || !is_among(text_.substr(at_, end - at_), "R LR uR UR u8R"))
      return {end, Token::Kind::Word};
    const auto open = after("(", end);
    auto closer = std::string(text_.substr(end, open - end));
    closer.front() = ')', closer.back() = '"';
    return {after(closer, open), Token::Kind::Literal};
  }

  std::string_view text_;
  std::size_t at_ = 0;
  std::uint32_t line_ = 1;
};

/// Follows the nesting of #if.
class Conditions {
public:
  bool is_dead() const { return !open_.empty() && open_.back().is_dead; }
  bool is_alternative() const { return !open_.empty() && open_.back().is_alternative; }

  void see(const Token& token) {
    if (token.kind != Token::Kind::Symbol || is_alternative()) return;
    depth_ += is_among(token.text, "( [ {") ? 1 : is_among(token.text, ") ] }") ? -1 : 0;
  }

  void see(const Directive& directive) {
    if (directive.opens_condition()) open_.push_back({depth_, is_dead(), is_alternative()});
    if (open_.empty()) return;
    if (directive.name == "endif") {
      open_.pop_back();
    } else if (directive.is_condition() || directive.name == "else") {
      auto& group = open_.back();
      const auto& operands = directive.operands;
      group.is_dead = group.is_in_dead || (operands.size() == 1 && operands[0].text == "0");
      group.is_alternative = group.is_alternative || depth_ != group.depth;
    }
  }

private:
  struct Group {
    int depth;
    bool is_in_dead, is_alternative, is_dead = false;
  };

  std::vector<Group> open_;
  int depth_ = 0;
};

}  // namespace

Tokens tokens_of(std::string_view text) {
  Tokens result;
  Lexer lexer(text);
  Conditions conditions;
  for (auto line = lexer.next_line(); !line.empty(); line = lexer.next_line()) {
    if (line[0].text != "#") {
      if (conditions.is_dead()) continue;
      for (auto token : line) {
        token.is_alternative = conditions.is_alternative();
        conditions.see(token);
        result.code.push_back(token);
      }
    } else if (line.size() > 1) {
      Directive directive{{line.front().text.begin(), line.back().text.end()},
                          line[1].text,
                          {line.begin() + 2, line.end()},
                          line[0].line,
                          result.code.size()};
      conditions.see(directive);
      if (!conditions.is_dead() || directive.is_condition() || is_among(directive.name, "else endif"))
        result.directives.push_back(std::move(directive));
    }
  }
  return result;
}

void add_words(std::span<const Token> tokens, Names& words) {
  const auto before = [&](std::size_t at, std::size_t count) {
    return at >= count ? tokens[at - count].text : std::string_view();
  };
  for (std::size_t at = 0; at < tokens.size(); ++at) {
    if (!tokens[at].is_word()) continue;
    const auto word = tokens[at].text;
    if (!words.contains(word)) words.emplace(word);
    if (before(at, 1) == "::" && is_among(before(at, 2), "std thrust") && before(at, 4) != "cuda")
      words.insert(std::string(before(at, 2)).append("::").append(word));
    if (before(at, 2) == "using" && before(at, 1) == "namespace") words.insert(std::string(word) + "::");
  }
}

bool is_among(std::string_view word, std::string_view list) {
  if (word.empty()) return false;
  for (auto at = list.find(word); at != std::string_view::npos; at = list.find(word, at + 1)) {
    const auto end = at + word.size();
    if ((at == 0 || list[at - 1] == ' ') && (end == list.size() || list[end] == ' ')) return true;
  }
  return false;
}

}  // namespace outspan

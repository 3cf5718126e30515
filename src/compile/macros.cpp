#include "compile/macros.hpp"

#include <algorithm>

namespace outspan {
namespace {

bool has_parameters(const Directive* definition) {
  const auto& tokens = definition->operands;
  return tokens.size() > 1 && tokens[1].text == "(" && tokens[1].text.begin() == tokens[0].text.end();
}

std::span<const Token> body_of(const Directive* definition) {
  const auto& tokens = definition->operands;
  const auto last =
      has_parameters(definition) ? std::ranges::find(tokens, ")", &Token::text) : tokens.begin();
  return {last == tokens.end() ? last : last + 1, tokens.end()};
}

/// The last token, or the name before the last parentheses.
std::string_view ending_of(std::span<const Token> body) {
  int depth = 0;
  for (auto at = body.size(); at-- > 0;) {
    const auto text = body[at].text;
    if (depth == 0 && text != ")") return text;
    depth += text == ")" ? 1 : text == "(" ? -1 : 0;
  }
  return {};
}

}  // namespace

void Macros::add(const Directive& directive) {
  if (directive.name == "define" && !directive.operands.empty())
    definitions_[directive.operands[0].text].push_back(&directive);
}

std::span<const Directive* const> Macros::definitions(std::string_view name) const {
  const auto found = definitions_.find(name);
  if (found == definitions_.end()) return {};
  return found->second;
}

bool Macros::takes_arguments(std::string_view name) const {
  return std::ranges::any_of(definitions(name), has_parameters);
}

bool Macros::is_statement(std::string_view name) const {
  std::vector<std::string_view> endings{name};
  for (std::size_t i = 0; i < endings.size(); ++i) {
    for (const auto* definition : definitions(endings[i])) {
      const auto ending = ending_of(body_of(definition));
      if (is_among(ending, "; { }")) return true;
      if (std::ranges::find(endings, ending) == endings.end()) endings.push_back(ending);
    }
  }
  return false;
}

Names Macros::words_in(std::span<const Token> tokens) const {
  Names words;
  add_words(tokens, words);
  expand(words);
  return words;
}

void Macros::expand(Names& words) const {
  std::vector<std::string_view> pending(words.begin(), words.end());
  while (!pending.empty()) {
    Names found;
    for (const auto* definition : definitions(pending.back())) add_words(body_of(definition), found);
    pending.pop_back();
    for (const auto& word : found) {
      if (const auto [place, is_new] = words.insert(word); is_new) pending.emplace_back(*place);
    }
  }
}

}  // namespace outspan

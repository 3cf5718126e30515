#include "compile/directives.hpp"

#include <algorithm>
#include <cctype>

namespace outspan {
namespace {

using Operand = Directives::Operand;
constexpr auto kNowhere = std::string_view::npos;
constexpr std::string_view kBlanks = " \t\f\v", kLineEnds = "\r\n";

bool in_word(char letter) {
  const auto code = static_cast<unsigned char>(letter);
  return std::isalnum(code) != 0 || letter == '_' || letter == '$' || code >= 0x80;
}

/// Joins each line that ends in a backslash to the next.
std::string spliced(std::string_view text) {
  std::string result;
  for (auto at = text.find('\\'); at != kNowhere; at = text.find('\\')) {
    const auto end = text.find_first_not_of(kBlanks, at + 1);
    const bool joins = end != kNowhere && kLineEnds.find(text[end]) != kNowhere;
    result += text.substr(0, joins ? at : at + 1);
    text.remove_prefix(!joins ? at + 1 : end + (text.substr(end).starts_with("\r\n") ? 2 : 1));
  }
  return result.append(text);
}

std::string_view after_blanks(std::string_view text) {
  while (true) {
    text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
    if (!text.starts_with("/*")) return text;
    const auto end = text.find("*/", 2);
    text.remove_prefix(end == kNowhere ? text.size() : end + 2);
  }
}

std::string_view first_word(std::string_view text) {
  return text.substr(0, static_cast<std::size_t>(std::ranges::find_if_not(text, in_word) - text.begin()));
}

Operand operand_of(std::string_view text) {
  text = after_blanks(text);
  if (text.starts_with('"') || text.starts_with('<')) {
    const bool is_quoted = text[0] == '"';
    const auto name = text.substr(1, text.find_first_of(is_quoted ? "\"\r\n" : ">\r\n", 1) - 1);
    return {is_quoted ? Operand::Kind::Quoted : Operand::Kind::Angled, std::string(name)};
  }
  const auto word = first_word(text);
  return {word.empty() ? Operand::Kind::Other : Operand::Kind::Macro, std::string(word)};
}

/// A macro's value is Other unless it is one name and no more.
std::pair<std::string, Operand> definition_of(std::string_view text) {
  text = after_blanks(text);
  const auto name = first_word(text);
  text = after_blanks(text.substr(name.size()));
  auto value = operand_of(text);
  const auto length = value.text.size() + (value.kind == Operand::Kind::Macro ? 0 : 2);
  const auto rest = after_blanks(text.substr(std::min(length, text.size())));
  if (!rest.empty() && !rest.starts_with("//") && kLineEnds.find(rest[0]) == kNowhere) value = {};
  return {std::string(name), std::move(value)};
}

/// Calls `visit(before, word, after)` for each word that contains `part`. `before` ends in no blank.
template <class Visit>
void for_each_word_with(std::string_view text, std::string_view part, Visit visit) {
  for (auto at = text.find(part); at != kNowhere; at = text.find(part, at)) {
    while (at > 0 && in_word(text[at - 1])) --at;
    const auto before = text.substr(0, at), word = first_word(text.substr(at));
    at += word.size();
    visit(before.substr(0, before.find_last_not_of(kBlanks) + 1), word, text.substr(at));
  }
}

/// The mark may be spelt as a digraph or a trigraph, and a comment may follow it.
bool may_end_in_hash(std::string_view text) {
  return text.ends_with('#') || text.ends_with("%:") || text.ends_with("?\?=") || text.ends_with("*/");
}

/// As in `#ifdef __has_include`, which looks for no file.
bool only_names_next_word(std::string_view text) {
  if (text.ends_with('(')) text = text.substr(0, text.find_last_not_of(" \t(") + 1);
  return std::ranges::any_of(std::initializer_list<std::string_view>{"defined", "ifdef", "ifndef", "define"},
                             [&](std::string_view word) {
                               return text.ends_with(word) && (text.size() == word.size() ||
                                                               !in_word(text[text.size() - word.size() - 1]));
                             });
}

}  // namespace

Directives::Directives(std::string_view text) {
  const auto whole = spliced(text);
  for (const auto* hazard : {"__DATE__", "__TIME__", "__TIMESTAMP__", "?\?/"})
    is_inscrutable |= whole.find(hazard) != kNowhere;
  is_inscrutable |= whole.find('\0') != kNowhere;

  const auto note_use = [&](std::string_view before, std::string_view word, std::string_view after) {
    if (word == "include" || word == "include_next" || word == "import" || word == "embed") {
      if (auto operand = operand_of(after); may_end_in_hash(before) && operand.kind != Operand::Kind::Other)
        includes.push_back(std::move(operand));
    } else if (word.starts_with("__has_") || word.ends_with("_HAS_INCLUDE")) {
      after = after_blanks(after);
      auto operand = after.starts_with('(') ? operand_of(after.substr(1)) : Operand{};
      if (operand.kind <= Operand::Kind::Angled) return includes.push_back(std::move(operand));
      // A name that is not called is a test only if it is the preprocessor's own.
      tests_for_unknown_file |=
          !only_names_next_word(before) && (word.starts_with("__has_") || after.starts_with('('));
    }
  };
  for (const auto* part : {"include", "import", "embed", "_HAS_INCLUDE"})
    for_each_word_with(whole, part, note_use);
  for_each_word_with(whole, "define",
                     [&](std::string_view before, std::string_view word, std::string_view after) {
                       if (word == "define" && may_end_in_hash(before))
                         definitions.push_back(definition_of(after));
                     });
}

}  // namespace outspan

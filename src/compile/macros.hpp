#pragma once
#include <map>

#include "compile/tokens.hpp"

namespace outspan {

/// What the user's macros may stand for. No condition is evaluated, so every definition of a name counts.
class Macros {
public:
  /// Ignores all but a #define. The directive must outlive this.
  void add(const Directive& directive);

  bool has(std::string_view name) const { return definitions_.contains(name); }
  bool takes_arguments(std::string_view name) const;
  /// Whether it ends as a declaration does, or opens or closes a scope, so that no `;` need follow it.
  bool is_statement(std::string_view name) const;
  std::span<const Directive* const> definitions(std::string_view name) const;

  /// The words of `tokens`, and all that they may expand to without pasting.
  Names words_in(std::span<const Token> tokens) const;
  void expand(Names& words) const;

private:
  std::map<std::string_view, std::vector<const Directive*>> definitions_;
};

}  // namespace outspan

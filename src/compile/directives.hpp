#pragma once
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace outspan {

/// What the preprocessor may make of one text. It errs large: what is in a comment, a string or a branch that
/// is not taken counts too.
struct Directives {
  /// What follows #include, or the name in a #define.
  struct Operand {
    enum class Kind : std::uint8_t { Quoted, Angled, Macro, Other };
    Kind kind = Kind::Other;
    std::string text;  ///< Without quotes or brackets.
  };

  explicit Directives(std::string_view text);

  std::vector<Operand> includes;  ///< Also those that are only tested for.
  std::vector<std::pair<std::string, Operand>> definitions;
  bool tests_for_unknown_file = false;
  bool is_inscrutable = false;  ///< It uses the time, or an encoding that may hide a directive.
};

}  // namespace outspan

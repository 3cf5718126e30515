#pragma once
#include <optional>

#include "compile/macros.hpp"

namespace outspan {

/// The name of every operator and conversion function.
inline constexpr std::string_view kOperator = "operator";

/// A declaration in a namespace, or of a function in a class, as far as tokens alone can tell.
struct Construct {
  enum class Kind : std::uint8_t {
    Function,
    Variable,
    Type,   ///< Also an alias, a concept, or a name brought in by `using`.
    Other,  ///< What it declares is not known: a macro's work, an assertion, `using namespace`.
  };

  Kind kind = Kind::Other;
  Names names;
  /// Tokens [begin, end). A function's body, with its initialisers, is [body, end).
  std::size_t begin = 0, body = 0, end = 0;
  std::optional<std::size_t> owner;  ///< The place in the outline of the outermost class around it.

  bool is_kernel = false;
  bool is_device = false;  ///< Has any of CUDA's annotations for the device.
  bool is_host = false;    ///< Says __host__.
  bool is_constant = false, is_inline = false, is_virtual = false, is_template = false;
  bool is_specialisation = false;  ///< Or an explicit instantiation.
  bool is_qualified = false;       ///< Defined outside its class or namespace.
  bool is_implicit = false;        ///< Called without being named: an operator, constructor or destructor.
  bool is_in_std = false, is_texture = false;

  bool has_body() const { return body < end; }
};

struct Outline {
  std::vector<Construct> constructs;  ///< A class comes before its functions.
  /// The line of a bracket that has no partner. There are no constructs then.
  std::optional<std::uint32_t> unmatched_line;
};

Outline outline_of(std::span<const Token> code, const Macros& macros);

}  // namespace outspan

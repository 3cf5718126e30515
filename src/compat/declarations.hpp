#pragma once
#include <optional>

#include "compile/signature.hpp"

/// How programs name the kernels and host functions that they want. Every failure is an ArgumentError.
namespace outspan::compat {

struct Declaration {
  std::string name;  ///< With its namespaces and template arguments.
  std::optional<Signature> signature;
  bool is_mangled = false;

  /// "[cxx ]name(parameters)[: result]", or only a name.
  static Declaration parse(std::string_view text);

  std::string symbol() const { return is_mangled ? mangled(name, *signature) : name; }
  /// Without its namespaces.
  std::string own_name() const { return name.substr(name.rfind(':') + 1); }
};

/// A NIDL file.
struct Interface {
  std::vector<Declaration> declarations;  ///< No two have the same own name.
  bool has_kernels = false;               ///< If not, they are host functions.

  static Interface parse(std::string text, const std::string& file);
};

}  // namespace outspan::compat

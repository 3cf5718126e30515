#pragma once
#include <string>
#include <vector>

#include "base/scanner.hpp"

/// Signatures as GrCUDA writes them: "const pointer, sint32", or "x: in pointer float, n: sint32" (NIDL).
/// Every failure is an ArgumentError.
namespace outspan {

struct NamedType {
  std::string_view name;
  char kind = 'V';  ///< b, i, u or f as in NumPy; V for void and s for a string.
  std::uint32_t bytes = 0;
  std::string_view code;  ///< In a mangled name.

  bool is_integer() const { return kind == 'i' || kind == 'u'; }
  bool is_synonym_of(const NamedType& other) const { return kind == other.kind && bytes == other.bytes; }
};

/// `name` must be one of the signatures' types.
const NamedType& named_type(std::string_view name);

struct DeclaredParameter {
  std::string name;  ///< May be empty.
  /// Of the value or the pointee. A bare `pointer` points to void.
  const NamedType* type = nullptr;
  bool is_pointer = false, is_const = false;
  std::string spelling;
};

struct Signature {
  std::vector<DeclaredParameter> parameters;
  const NamedType* result = nullptr;  ///< Null if none is written.

  /// A list of parameters, alone or as in "name(list): result", where the name and the result are optional.
  static Signature parse(std::string_view text);
  /// "(list)", and ": result" if it follows.
  static Signature read(Scanner& scanner);
  /// The parameters, as `parse` reads them.
  std::string text() const;
};

/// The Itanium ABI's symbol for a function with this name, such as "ns::k".
std::string mangled(std::string_view name, const Signature& signature);

}  // namespace outspan

#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace outspan {

/// A kernel's parameter, as its C++ type describes it.
struct Parameter {
  std::string name;      ///< Empty if it could not be found in the source.
  std::string spelling;  ///< "float const*"
  bool is_pointer = false;
  /// Of the value or the pointee, in NumPy's letters: b, i, u, f, or V for a struct, an enum or void.
  /// An integer of unknown signedness is n, and bfloat16 is B.
  char kind = 'V';
  std::uint32_t bytes = 0;       ///< Of one number of that kind; 0 for V.
  std::uint32_t components = 1;  ///< 4 for float4.

  bool is_float() const { return kind == 'f' && !is_pointer; }
  /// Half or bfloat16.
  bool is_narrow() const { return (kind == 'f' || kind == 'B') && bytes == 2; }
  /// Of the argument itself; 0 if the type does not tell.
  std::uint32_t passed_bytes() const { return is_pointer ? 8 : bytes * components; }
};

/// Reads a type as the demangler spells it.
Parameter parameter_of_type(std::string_view spelling);

/// A symbol as C++ writes it; itself if it is not mangled.
std::string demangled(const std::string& symbol);

/// Where the last list in parentheses opens; npos if there is none.
std::size_t start_of_parameters(std::string_view declaration);
/// Reads that list, of types.
std::vector<Parameter> parameters_in(std::string_view declaration);

/// The names in the definition of `kernel`; nothing unless exactly `count` are found.
std::vector<std::string> parameter_names(std::string_view source, std::string_view kernel, std::size_t count);

/// Reads a list such as "pointer, n: sint32". Throws ArgumentError.
std::vector<Parameter> parse_signature(std::string_view signature);

/// Throws ArgumentError unless `signature` has the kernel's number of
/// parameters with the pointers in the same places. Values are converted to the kernel's own types.
void check_signature(std::string_view signature, const std::vector<Parameter>& parameters);

}  // namespace outspan

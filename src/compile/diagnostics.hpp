#pragma once
#include <optional>

#include "compile/tokens.hpp"

namespace outspan {

struct SourceLine {
  std::string file;
  std::uint32_t line = 0;
};

/// One message of NVRTC's log.
struct Diagnostic {
  bool is_error = false;
  std::string message;  ///< The rest of its first line.
  std::string text;     ///< All of it, as NVRTC wrote it.
  /// Where it is, and then each place that instantiated the one before.
  std::vector<SourceLine> places;

  bool says(std::string_view phrase) const { return message.find(phrase) != std::string::npos; }
  /// The text between the last pair of quotes in the message.
  std::string last_quoted() const;
  /// The name that it finds undeclared; "std::name" if it was sought there.
  std::optional<std::string> unknown_name() const;
  /// Whether it is about a name expression, and not the source.
  bool is_about_expression() const { return places.front().file == "__nv_name_map"; }
};

/// Leaves out what has no place, such as a complaint about an option.
std::vector<Diagnostic> diagnostics_in(std::string_view log);

}  // namespace outspan

#include "compile/diagnostics.hpp"

#include "base/text.hpp"

namespace outspan {
namespace {

constexpr auto kNowhere = std::string_view::npos;

/// Reads "file(12): error: message".
std::optional<Diagnostic> opened_by(std::string_view line) {
  const auto close = line.find("): "), open = line.rfind('(', close);
  if (line.starts_with(' ') || close == kNowhere || open == kNowhere) return std::nullopt;
  const auto number = parse_count(line.substr(open + 1, close - open - 1));
  const auto colon = line.find(": ", close + 3);
  if (!number || colon == kNowhere) return std::nullopt;
  return Diagnostic{.is_error = line.substr(close, colon - close).find("error") != kNowhere,
                    .message = std::string(line.substr(colon + 2)),
                    .places = {{std::string(line.substr(0, open)), static_cast<std::uint32_t>(*number)}}};
}

/// Reads "instantiation of ... at line 12 of file", where the file may be left out.
void add_instantiation(std::string_view line, Diagnostic& diagnostic) {
  constexpr std::string_view kMark = " at line ";
  const auto mark = line.rfind(kMark);
  if (mark == kNowhere || (line.find("instantiation of ") == kNowhere && line.find("implicit ") == kNowhere))
    return;
  const auto rest = line.substr(mark + kMark.size());
  const auto of = rest.find(" of ");
  if (const auto number = parse_count(rest.substr(0, of))) {
    diagnostic.places.push_back(
        {of == kNowhere ? diagnostic.places.front().file : std::string(rest.substr(of + 4)),
         static_cast<std::uint32_t>(*number)});
  }
}

}  // namespace

std::string Diagnostic::last_quoted() const {
  const auto close = message.rfind('"');
  const auto open = close == kNowhere || close == 0 ? kNowhere : message.rfind('"', close - 1);
  return open == kNowhere ? "" : message.substr(open + 1, close - open - 1);
}

std::optional<std::string> Diagnostic::unknown_name() const {
  if (message.starts_with("namespace \"std\" has no member")) return "std::" + last_quoted();
  if (message.ends_with("\" is undefined") || says(" has no member \"") || says("global scope has no \""))
    return last_quoted();
  if (message.ends_with(" is not a template")) return message.substr(0, message.find(' '));
  return std::nullopt;
}

std::vector<Diagnostic> diagnostics_in(std::string_view log) {
  std::vector<Diagnostic> diagnostics;
  bool is_open = false;
  for (const auto& line : split_lines(log)) {
    if (auto opened = opened_by(line)) {
      diagnostics.push_back(std::move(*opened));
      is_open = true;
    } else if (is_open && line.starts_with(' ')) {
      add_instantiation(line, diagnostics.back());
    } else {
      is_open = false;
    }
    if (is_open) diagnostics.back().text += line + '\n';
  }
  return diagnostics;
}

}  // namespace outspan

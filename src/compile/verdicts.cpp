#include "compile/verdicts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace outspan {
namespace {

using Entry = Selection::Entry;
using Kind = Construct::Kind;

constexpr std::string_view kCureForHeader = "Name its folder with -I, or give its text in `headers`.";

std::string message_at(const SourceFile& file, std::uint32_t line, std::string_view rank,
                       std::string_view text) {
  return fmt::format("{}({}): {}: {}\n", file.name, line, rank, text);
}

std::string about_header(const Selection& selection, const std::string& name, std::string_view rank,
                         std::string_view consequence) {
  for (const auto& file : selection.unit().files()) {
    const auto include = std::ranges::find(file.includes, name, &Include::name);
    if (include == file.includes.end()) continue;
    return message_at(file, include->directive->line, rank,
                      fmt::format("cannot open source file \"{}\"{} {}", name, consequence, kCureForHeader));
  }
  return "";
}

/// From an #if to its #endif.
struct Condition {
  const SourceFile* file;
  std::span<const Directive> directives;

  /// `#ifndef X` and `#define X`, with no value, before all code.
  bool is_guard() const {
    return directives[0].position == 0 && directives[1].name == "define" &&
           directives[1].operands.size() == 1 && directives.back().position == file->tokens.code.size();
  }
};

std::vector<Condition> conditions_in(const TranslationUnit& unit) {
  std::vector<Condition> conditions;
  for (const auto& file : unit.files()) {
    std::vector<const Directive*> open;
    for (const auto& directive : file.tokens.directives) {
      if (directive.opens_condition()) open.push_back(&directive);
      if (directive.name != "endif" || open.empty()) continue;
      conditions.push_back({&file, {open.back(), &directive + 1}});
      open.pop_back();
    }
  }
  return conditions;
}

bool affects(const Condition& condition, const Selection& selection, const Names& macros) {
  const auto begin = condition.directives.front().position, end = condition.directives.back().position;
  const auto overlaps = [&](const Entry& entry) {
    return entry.is_needed && entry.file == condition.file && begin < end && entry.construct->begin < end &&
           begin < entry.construct->end;
  };
  const auto matters = [&](const Directive& directive) {
    return directive.name == "define" && !directive.operands.empty() &&
           macros.contains(directive.operands[0].text);
  };
  return !condition.is_guard() && (std::ranges::any_of(selection.entries(), overlaps) ||
                                   std::ranges::any_of(condition.directives, matters));
}

/// A macro that `condition` tests, and that only an absent header could have defined before it.
std::optional<std::string> open_macro(const Condition& condition, const TranslationUnit& unit,
                                      Names& tested) {
  const auto is_inside = [&](const Directive* definition) {
    return std::ranges::any_of(condition.directives, [&](const auto& own) { return &own == definition; });
  };
  int depth = 0;
  for (const auto& directive : condition.directives) {
    depth += directive.opens_condition() ? 1 : directive.name == "endif" ? -1 : 0;
    if (depth != 1 || !directive.is_condition()) continue;
    for (const auto& word : unit.macros().words_in(directive.operands)) {
      tested.insert(word);
      const bool is_known = word.starts_with('_') ||
                            is_among(word, "defined true false and or not WIN32 WIN64") ||
                            word.starts_with("CUDA") || unit.is_set_by_option(word) ||
                            !prelude_for({.mentioned = {word}}).text.empty();
      if (!is_known && std::ranges::all_of(unit.macros().definitions(word), is_inside)) return word;
    }
  }
  return std::nullopt;
}

bool has_host_function(const Selection& selection) {
  return std::ranges::any_of(selection.entries(), [&](const Entry& entry) {
    const auto& construct = *entry.construct;
    return construct.kind == Kind::Function && construct.has_body() && !construct.is_device;
  });
}

std::string about_host_entity(const Entry& entry, const std::string& name, std::string_view rank) {
  const auto& construct = *entry.construct;
  const auto* text = construct.kind == Kind::Function
                         ? "is a host function, which device code cannot call. Mark it __device__."
                     : construct.is_texture
                         ? "is a texture or surface reference. Textures are not supported: pass a pointer."
                         : "is a host variable, which device code cannot use. Pass it as an "
                           "argument, or make it const or __constant__.";
  return message_at(*entry.file, entry.line(), rank, fmt::format("\"{}\" {}", name, text));
}

}  // namespace

std::optional<std::string> doubt_about(const Selection& selection, const Names& absent) {
  if (absent.empty()) return std::nullopt;
  const auto about_all = [&](std::string_view consequence) {
    std::string text;
    for (const auto& name : absent) text += about_header(selection, name, "error", consequence);
    return text;
  };
  if (!has_host_function(selection)) return about_all(".");
  const auto conditions = conditions_in(selection.unit());
  auto macros = selection.needed();
  for (std::size_t known = 0; std::exchange(known, macros.size()) != macros.size();) {
    for (const auto& condition : conditions) {
      if (!affects(condition, selection, macros)) continue;
      const auto macro = open_macro(condition, selection.unit(), macros);
      if (!macro) continue;
      return about_all(".") +
             message_at(
                 *condition.file, condition.directives[0].line, "note",
                 fmt::format("the kernel depends on whether {0} is defined, perhaps there. If you know, "
                             "the option -D{0}=... or -U{0} does instead.",
                             *macro));
    }
  }
  return std::nullopt;
}

std::optional<std::string> missing_body(const Selection& selection, const std::string& name) {
  std::string text;
  for (const auto& entry : selection.entries()) {
    if (!entry.construct->names.contains(name) || !entry.construct->has_body()) continue;
    text += selection.is_for_host(entry) ? about_host_entity(entry, name, "error") : entry.errors;
  }
  return text.empty() ? std::nullopt : std::optional(text);
}

std::string report_of(const Selection& selection, std::span<const Diagnostic> errors, const Names& absent) {
  std::string causes, own, notes;
  std::vector<Diagnostic> pending(errors.begin(), errors.end());
  for (const auto& error : errors) own += error.text;
  std::set<const Entry*> told;
  for (std::size_t i = 0; i < pending.size(); ++i) {
    const auto error = pending[i];
    if (error.is_about_expression() && !error.unknown_name()) continue;
    if (error.says("kernel launch"))
      notes.insert(0, "A kernel that launches a kernel is dynamic parallelism, which is not supported.\n");
    auto names = selection.unit().macros().words_in(tokens_of(error.text).code);
    const auto unknown = error.unknown_name().value_or(error.last_quoted());
    for (const auto& entry : selection.entries()) {
      const auto& declared = entry.construct->names;
      if (selection.is_for_host(entry) && declared.contains(unknown) && told.insert(&entry).second)
        notes += about_host_entity(entry, unknown, "note");
      const auto is_named = [&](const auto& name) { return name == unknown || names.contains(name); };
      if (entry.errors.empty() || std::ranges::none_of(declared, is_named) || !told.insert(&entry).second)
        continue;
      causes.insert(0, entry.errors);
      std::ranges::move(diagnostics_in(entry.errors), std::back_inserter(pending));
    }
  }
  for (const auto& file : selection.unit().files()) {
    if (const auto line = file.outline.unmatched_line)
      causes.insert(0, message_at(file, *line, "note", "a bracket on this line has no partner."));
  }
  for (const auto& name : absent)
    notes += about_header(selection, name, "note", ", which the kernel may need.");
  return causes + own + notes;
}

}  // namespace outspan

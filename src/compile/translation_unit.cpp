#include "compile/translation_unit.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "files/input_file.hpp"
#include "ptx/module.hpp"

namespace outspan {
namespace {

using Path = std::filesystem::path;

/// A CUDA toolkit's headers are left to NVRTC, and the C library's are of no use to it.
bool is_system_folder(const Path& folder) {
  std::error_code ignored;
  return exists(folder / "cuda_runtime.h", ignored) || exists(folder / "cuda/std/version", ignored) ||
         exists(folder / "features.h", ignored);
}

bool is_within(std::size_t position, const Construct& construct) {
  return construct.begin < position && position < construct.end;
}

}  // namespace

TranslationUnit::TranslationUnit(const Source& source, const NvccOptions& options)
    : option_text_(options.macros), option_macros_(tokens_of(option_text_)) {
  std::ranges::remove_copy_if(options.folders, std::back_inserter(folders_), is_system_folder);
  std::string included;
  for (const auto& name : options.included) included += fmt::format("#include \"{}\"\n", name);
  add_file(std::string(ptx::kSourceName), source.text, false);
  add_file("<options>", included, false);
  for (const auto& [name, text] : source.headers) places_[name] = add_file(name, text, false);
  // NOLINTNEXTLINE(modernize-loop-convert): each may add more.
  for (std::size_t i = 0; i < files_.size(); ++i) read_includes(files_[i]);

  for (const auto& directive : option_macros_.directives) macros_.add(directive);
  for (const auto& file : files_) {
    for (const auto& directive : file.tokens.directives) macros_.add(directive);
  }
  draw_outlines();
}

bool TranslationUnit::is_set_by_option(std::string_view macro) const {
  return std::ranges::any_of(option_macros_.directives, [&](const Directive& directive) {
    return !directive.operands.empty() && directive.operands[0].text == macro;
  });
}

std::size_t TranslationUnit::add_file(std::string name, const std::string& text, bool is_on_disk) {
  auto& file = files_.emplace_back(SourceFile{std::move(name), with_plain_lines(text), is_on_disk});
  file.tokens = tokens_of(file.text);
  return files_.size() - 1;
}

std::optional<std::size_t> TranslationUnit::find_header(const SourceFile& includer, std::string name,
                                                        bool is_quoted) {
  if (const auto given = places_.find(name); given != places_.end() && !includer.is_on_disk)
    return given->second;
  std::ranges::replace(name, '\\', '/');
  std::vector<Path> candidates;
  if (is_quoted) candidates.push_back(Path(includer.name).parent_path() / name);
  for (const auto& spelling : {is_quoted ? candidates[0].lexically_normal().string() : name, name}) {
    if (const auto given = places_.find(spelling); given != places_.end()) return given->second;
  }
  for (const auto& folder : folders_) candidates.push_back(folder / name);
  if (Path(name).is_absolute()) candidates.emplace_back(name);
  for (const auto& candidate : candidates) {
    std::error_code failure;
    if (!is_regular_file(candidate, failure)) continue;
    const auto path = canonical(candidate, failure).string();
    if (!places_.contains(path)) {
      try {
        const auto place = add_file(path, read_text(candidate), true);
        places_[path] = place;
      } catch (const ArgumentError& error) {
        throw CompileError(error.what());
      }
    }
    return places_[path];
  }
  return std::nullopt;
}

void TranslationUnit::read_includes(SourceFile& file) {
  for (const auto& directive : file.tokens.directives) {
    if (directive.name != "include" || directive.operands.empty()) continue;
    const std::string_view rest(directive.operands[0].text.begin(), directive.text.end());
    const bool is_quoted = rest[0] == '"';
    const auto close = rest.find(is_quoted ? '"' : '>', 1);
    if ((!is_quoted && rest[0] != '<') || close == std::string_view::npos) continue;
    const std::string name(rest.substr(1, close - 1));
    file.includes.push_back({&directive, name, find_header(file, name, is_quoted), kind_of_header(name)});
  }
}

void TranslationUnit::draw_outlines() {
  std::vector<std::size_t> fragments;
  for (auto& file : files_) {
    file.outline = outline_of(file.tokens.code, macros_);
    for (const auto& include : file.includes) {
      const auto holds_it = [&](const auto& around) {
        return is_within(include.directive->position, around);
      };
      if (include.file && std::ranges::any_of(file.outline.constructs, holds_it))
        fragments.push_back(*include.file);
    }
  }
  for (const auto fragment : fragments) files_[fragment].outline = {};
}

}  // namespace outspan

#include "compile/device_source.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace outspan {
namespace {

using Fate = Selection::Fate;

constexpr std::string_view kPrelude = "<built-in>";
constexpr std::string_view kAbsent = "#warning directive: absent: ";

/// Changes a file's text without moving a line.
class Editor {
public:
  explicit Editor(const SourceFile& file) : file_(file), text_(file.text) {}

  void blank(std::string_view part) {
    const auto begin = text_.begin() + offset_of(part);
    std::replace_if(begin, begin + std::ssize(part), [](char letter) { return letter != '\n'; }, ' ');
  }

  /// `part` must not be touched again.
  void replace(std::string_view part, std::string text) {
    text.append(std::ranges::count(part, '\n'), '\n');
    replacements_[offset_of(part)] = {part.size(), std::move(text)};
  }

  /// Directives stay, except those that belong to the code around them.
  void blank_code(std::size_t begin, std::size_t end) {
    for (auto at = begin; at < end; ++at) blank(file_.tokens.code[at].text);
    const auto& all = file_.tokens.directives;
    for (auto next = std::ranges::upper_bound(all, begin, {}, &Directive::position);
         next != all.end() && next->position < end; ++next) {
      const bool outlasts =
          !next->operands.empty() && is_among(next->operands[0].text, "pack push_macro pop_macro");
      if (next->name == "pragma" && !outlasts) blank(next->text);
      if (next->name == "include") buried_.insert(&*next);
    }
  }

  void leave_declaration(const Construct& function) {
    blank_code(function.body, function.end);
    text_[offset_of(file_.tokens.code[function.body].text)] = ';';
  }

  bool is_buried(const Include& include) const { return buried_.contains(include.directive); }

  std::string result() && {
    std::string text;
    std::size_t from = 0;
    for (const auto& [offset, replacement] : replacements_) {
      text.append(text_, from, offset - from).append(replacement.second);
      from = offset + replacement.first;
    }
    return text.append(text_, from);
  }

private:
  std::ptrdiff_t offset_of(std::string_view part) const { return part.data() - file_.text.data(); }

  const SourceFile& file_;
  std::string text_;
  std::map<std::size_t, std::pair<std::size_t, std::string>> replacements_;
  std::set<const Directive*> buried_;
};

class SourceWriter {
public:
  SourceWriter(const Selection& selection, const Names& missed)
      : selection_(selection), files_(selection.unit().files()) {
    request_.mentioned = selection.mentioned();
    request_.missed = missed;
    Names tested;
    for (const auto& file : files_) {
      for (const auto& directive : file.tokens.directives) {
        if (directive.is_condition()) add_words(directive.operands, tested);
      }
    }
    selection.unit().macros().expand(tested);
    knows_nvrtc_ = tested.contains("__CUDACC_RTC__");
    request_.mentioned.merge(tested);
  }

  DeviceSource run() && {
    for (const auto& file : files_) {
      auto text = edited(file);
      if (&file == &files_[TranslationUnit::kMain]) {
        result_.text = std::move(text);
      } else if (&file != &files_[TranslationUnit::kOptions] || !text.empty()) {
        result_.headers[file.name] = std::move(text);
      }
    }
    auto prelude = prelude_for(request_);
    if (!files_[TranslationUnit::kOptions].text.empty())
      prelude.text += fmt::format("#include \"{}\"\n", files_[TranslationUnit::kOptions].name);
    if (!prelude.text.empty()) {
      result_.headers[std::string(kPrelude)] = std::move(prelude.text);
      result_.options.push_back(fmt::format("--pre-include={}", kPrelude));
    }
    if (has_unannotated_ || (request_.has_thrust && prelude.has_cuda_headers))
      result_.options.emplace_back("-default-device");
    result_.has_cuda_headers = prelude.has_cuda_headers;
    return std::move(result_);
  }

private:
  std::string edited(const SourceFile& file) {
    Editor editor(file);
    for (const auto& entry : selection_.entries()) {
      if (entry.file == &file) apply(entry, editor);
    }
    for (const auto& include : file.includes) redirect(include, editor);

    const auto& code = file.tokens.code;
    for (std::size_t at = 0; at < code.size(); ++at) {
      if (code[at].text == "register") editor.blank(code[at].text);  // C++17 has dropped it.
      if (at > 0 && code[at].text == "=") request_.declared.emplace(code[at - 1].text);
    }
    for (const auto& directive : file.tokens.directives) {
      for (const auto& token : directive.operands) {
        if (directive.name == "define" && token.text == "register" && &token != directive.operands.data())
          editor.blank(token.text);
        // Defining these would mislead CUDA's own headers.
        if (directive.is_condition() && !knows_nvrtc_ && is_among(token.text, "__NVCC__ __linux__ __unix__"))
          editor.replace(token.text, "__CUDACC__");
      }
    }
    return std::move(editor).result();
  }

  void apply(const Selection::Entry& entry, Editor& editor) {
    const auto& construct = *entry.construct;
    if (entry.fate == Fate::Dropped) return editor.blank_code(construct.begin, construct.end);
    if (entry.fate == Fate::Declared && construct.has_body()) editor.leave_declaration(construct);
    if (entry.owner == nullptr && !construct.is_specialisation) {
      for (const auto& name : construct.names) {
        // `using std::min` asks for the name.
        if (!entry.head.contains("std::" + name))
          request_.declared.insert(construct.is_in_std ? "std::" + name : name);
      }
    }
    if (construct.is_device) return;
    has_unannotated_ = has_unannotated_ || construct.kind == Construct::Kind::Function;
    for (auto at = construct.begin; construct.kind == Construct::Kind::Function && at < construct.body;
         ++at) {
      if (const auto word = entry.file->tokens.code[at].text; word == "__host__") editor.blank(word);
    }
  }

  void redirect(const Include& include, Editor& editor) {
    const auto header = editor.is_buried(include) && !defines_macros(include) ? "" : header_for(include);
    editor.replace(include.directive->text, header.empty() ? "" : fmt::format("#include \"{}\"", header));
  }

  bool defines_macros(const Include& include) const {
    return !include.file ||
           std::ranges::count(files_[*include.file].tokens.directives, "define", &Directive::name) > 0;
  }

  /// Empty if nothing is to be included.
  std::string header_for(const Include& include) {
    if (include.file) return files_[*include.file].name;
    request_.has_thrust = request_.has_thrust || include.kind == HeaderKind::Thrust;
    if (include.kind == HeaderKind::Host || include.kind == HeaderKind::Thrust) return "";
    if (include.kind == HeaderKind::AllOfCub || include.kind == HeaderKind::Cuda) {
      if (is_unused(include.name)) return "";
      request_.has_cuda_headers = true;
    }
    auto name = fmt::format("<built-in {}>", include.name);
    result_.headers[name] =
        include.kind == HeaderKind::Assert || include.kind == HeaderKind::AllOfCub
            ? std::string(replacement_for(include.kind))
            : fmt::format("#if __has_include(<{0}>)\n#include <{0}>\n#else\n#warning absent: {0}\n#endif\n",
                          include.name);
    return name;
  }

  /// Each of these takes over a second, and is often there for another kernel.
  bool is_unused(std::string_view header) const {
    const auto library = header.substr(0, header.find_first_of("/."));
    return is_among(library, "cub cooperative_groups") && request_.missed.empty() &&
           !request_.mentioned.contains(library) && !request_.mentioned.contains("cuda") &&
           std::ranges::none_of(request_.mentioned, [](auto& word) { return word.starts_with("CUB_"); });
  }

  const Selection& selection_;
  const std::deque<SourceFile>& files_;
  PreludeRequest request_;
  bool knows_nvrtc_ = false, has_unannotated_ = false;
  DeviceSource result_;
};

}  // namespace

DeviceSource device_source(const Selection& selection, const Names& missed) {
  return SourceWriter(selection, missed).run();
}

std::optional<std::string> absent_header(const Diagnostic& diagnostic) {
  if (!diagnostic.message.starts_with(kAbsent)) return std::nullopt;
  return diagnostic.message.substr(kAbsent.size());
}

}  // namespace outspan

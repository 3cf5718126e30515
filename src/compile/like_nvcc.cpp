#include "compile/like_nvcc.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.hpp"
#include "compile/device_source.hpp"
#include "compile/parameter.hpp"
#include "compile/verdicts.hpp"

namespace outspan {
namespace {

/// `compile_to_ptx` takes 75 or the oldest GPU's. These add functions, such as __reduce_add_sync.
constexpr unsigned kDefaultArchitecture = 75;
constexpr std::array kNewerArchitectures{80U, 90U};
/// Each round leaves out or declares something more. Real programs take a few.
constexpr int kMostRounds = 64;

/// The functions that the PTX calls but lacks, by the names that an outline gives them.
std::vector<std::string> undefined_functions(std::string_view ptx) {
  constexpr std::string_view kMark = "\n.extern .func";
  std::vector<std::string> names;
  for (auto at = ptx.find(kMark); at != std::string_view::npos; at = ptx.find(kMark, at + 1)) {
    const auto line = trimmed(ptx.substr(at + 1, ptx.find('\n', at + 1) - at));
    const auto symbol = line.substr(line.rfind(' ') + 1);
    const auto declaration = demangled(std::string(symbol.substr(0, symbol.find_first_of("(;"))));
    std::string name;
    int depth = 0;
    for (const auto& token : tokens_of(declaration).code) {
      if (name == kOperator || (depth == 0 && token.text == "(" && !name.empty())) break;
      depth += token.text == "<" ? 1 : token.text == ">" ? -1 : 0;
      if (depth == 0 && token.is_word()) name = token.text;
    }
    names.push_back(name);
  }
  return names;
}

bool calls_through_pointers(std::string_view ptx) { return ptx.find(".callprototype") != std::string::npos; }

/// Intrinsics, atomics, and the functions on halves and bfloat16 numbers.
bool may_need_architecture(std::string_view name) {
  return name.starts_with("__") || name.starts_with("atomic") || name.starts_with('h') ||
         name.starts_with("nv");
}

bool is_older_standard(const std::string& option) {
  const auto standard = option.substr(option.find('=') + 1);
  return option.find("-std=") <= 1 && is_among(standard, "c++98 c++03 c++11 c++14");
}

/// Compiles for one architecture, learning from NVRTC's errors until none is left that it can cure.
class Attempt {
public:
  Attempt(const TranslationUnit& unit, const NvccOptions& options, Source base,
          const std::vector<std::string>& expressions, bool wants_all)
      : base_(std::move(base)),
        expressions_(expressions),
        selection_(unit, expressions, wants_all, options.is_device_default),
        is_device_default_(options.is_device_default) {}

  Compilation run() {
    for (int round = 1;; ++round) {
      auto result = compile_to_ptx(prepared(), expressions_);
      read_log(result.log);
      const bool may_go_on = round < kMostRounds;
      if (!result.ptx) {
        if (may_go_on && (supply_missing() || adapt_selection())) continue;
        if (!errors_.empty()) result.log = report_of(selection_, errors_, absent_);
        return result;
      }
      const auto undefined = undefined_functions(*result.ptx);
      const auto restores = [&](const auto& name) { return selection_.restore(name); };
      if (may_go_on && std::ranges::count_if(undefined, restores) > 0) continue;
      for (const auto& name : undefined) {
        if (const auto error = missing_body(selection_, name))
          return {.log = report_of(selection_, errors_ = diagnostics_in(*error), absent_)};
      }
      if (auto doubt = doubt_about(selection_, absent_)) return {.log = std::move(*doubt)};
      return result;
    }
  }

  /// Whether the errors could be those of functions or types that a later architecture has.
  bool may_lack_features() const {
    const auto is_unknown_everywhere = [&](const Diagnostic& error) {
      const auto name = error.unknown_name();
      return name && error.says("identifier") && !may_need_architecture(*name) && !selection_.declares(*name);
    };
    return std::ranges::none_of(errors_, is_unknown_everywhere) &&
           std::ranges::any_of(errors_, [](const Diagnostic& error) {
             return error.unknown_name() || error.says("no instance of") || error.says("#error") ||
                    error.says("static assert") || error.says("incomplete type") ||
                    error.says("namespace name");
           });
  }

private:
  Source prepared() const {
    auto device = device_source(selection_, missed_);
    auto source = base_;
    source.text = std::move(device.text);
    source.headers.merge(device.headers);
    if (device.has_cuda_headers || needs_newer_standard_) std::erase_if(source.options, is_older_standard);
    for (auto& option : device.options) {
      if (option != "-default-device" || !is_device_default_) source.options.push_back(std::move(option));
    }
    return source;
  }

  void read_log(const std::string& log) {
    errors_.clear();
    for (auto& diagnostic : diagnostics_in(log)) {
      if (auto header = absent_header(diagnostic)) absent_.insert(std::move(*header));
      if (diagnostic.is_error) errors_.push_back(std::move(diagnostic));
    }
  }

  /// Cures errors by adding something.
  bool supply_missing() {
    const auto before = prepared();
    for (const auto& error : errors_) {
      auto name = error.says("more than one instance of overloaded") ? error.last_quoted()
                                                                     : error.unknown_name().value_or("");
      if (!name.empty() && !selection_.has_host_variable(name)) missed_.insert(name);
      if (error.unknown_name()) selection_.restore(name);
      // What includes it is CUDA's, or is named by a macro.
      if (error.says("cannot open source file") &&
          kind_of_header(error.last_quoted()) != HeaderKind::Unknown &&
          kind_of_header(error.last_quoted()) != HeaderKind::Cuda)
        base_.headers.try_emplace(error.last_quoted());
      if (error.says("host functions are not allowed") && !std::exchange(is_device_default_, true))
        base_.options.emplace_back("-default-device");
      needs_newer_standard_ = needs_newer_standard_ || error.places.front().file == "<built-in>";
    }
    const auto after = prepared();
    return before.text != after.text || before.headers != after.headers || before.options != after.options;
  }

  bool adapt_selection() {
    const auto restores = [&](const auto& error) { return selection_.restore_overloads(error); };
    return std::ranges::count_if(errors_, restores) > 0 || selection_.forgive(errors_);
  }

  Source base_;
  const std::vector<std::string>& expressions_;
  Selection selection_;
  bool is_device_default_, needs_newer_standard_ = false;
  Names missed_, absent_;
  std::vector<Diagnostic> errors_;
};

/// 0 stands for the default. What the user asks for comes first, as far as the devices have it.
std::vector<unsigned> architectures_for(const Source& source, const NvccOptions& options) {
  const auto is_allowed = [&](unsigned wanted) {
    return wanted > kDefaultArchitecture && (source.architecture == 0 || wanted <= source.architecture);
  };
  unsigned first = 0;
  for (const auto asked : options.architectures) {
    const auto nearest = source.architecture == 0 ? asked : std::min(asked, source.architecture);
    if (is_allowed(nearest)) first = std::max(first, nearest);
  }
  std::vector architectures{first};
  for (const auto newer : kNewerArchitectures) {
    if (newer > first && is_allowed(newer)) architectures.push_back(newer);
  }
  return architectures;
}

}  // namespace

Compilation compile_like_nvcc(const Source& source, const std::vector<std::string>& expressions) {
  const auto options = read_nvcc_options(source.options);
  const TranslationUnit unit(source, options);
  std::optional<Compilation> failure;
  for (const auto architecture : architectures_for(source, options)) {
    Source base{.options = options.passed, .architecture = source.architecture, .level = source.level};
    if (architecture != 0) base.options.push_back(fmt::format("-arch=compute_{}", architecture));
    const bool wants_all = expressions.empty() || source.shares_variables;
    Attempt attempt(unit, options, base, expressions, wants_all);
    auto result = attempt.run();
    if (result.ptx && !wants_all && calls_through_pointers(*result.ptx)) {
      // Another kernel may have made the pointer, and only it names the function.
      if (auto whole = Attempt(unit, options, base, expressions, true).run(); whole.ptx) return whole;
    }
    if (result.ptx) return result;
    // The shortest complaint is the one without the errors that a newer architecture cures.
    if (!failure || result.log.size() < failure->log.size()) failure = std::move(result);
    if (!attempt.may_lack_features()) break;
  }
  return std::move(*failure);
}

std::vector<std::string> kernels_written_in(const Source& source) {
  const TranslationUnit unit(source, read_nvcc_options(source.options));
  Names names;
  for (const auto& file : unit.files()) {
    for (const auto& construct : file.outline.constructs) {
      if (construct.is_kernel && !construct.is_specialisation && construct.names.size() == 1)
        names.insert(*construct.names.begin() + (construct.is_template ? "<...>" : ""));
    }
  }
  return {names.begin(), names.end()};
}

}  // namespace outspan

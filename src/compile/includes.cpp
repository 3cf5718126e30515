#include "compile/includes.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <deque>
#include <set>

#include "compile/directives.hpp"
#include "files/identity.hpp"
#include "files/input_file.hpp"

namespace outspan {
namespace {

using Path = std::filesystem::path;
using Operand = Directives::Operand;

constexpr std::size_t kMostPlaces = 100'000;
constexpr std::string_view kAbsent = "absent", kFolder = "folder", kStamp = "stamp ", kContents = "contents ",
                           kWorkingFolder = "working in ";

/// Ends the search: the result must not be kept.
struct Doubt : std::exception {};

/// Whether the option reads no file and writes none. It goes by the start of its name, after the dashes.
bool is_plain_option(std::string_view option) {
  // clang-format off
  static constexpr std::array kNames{
      "U", "undefine-macro", "arch", "gpu-architecture", "std", "O", "G", "device-debug", "dopt", "lineinfo",
      "generate-line-info", "use_fast_math", "ftz", "prec-", "fmad", "maxrregcount", "restrict", "default-device",
      "device-as-default-execution-space", "device-int128", "device-float128", "builtin-", "diag-", "w",
      "disable-warnings", "Werror", "Wreorder", "Wno-", "err-no", "no-err-no", "display-error-number",
      "no-display-error-number", "brief-diag", "extra-device-vectorization", "modify-stack-limit", "minimal",
      "no-cache", "no-source-include", "rdc", "relocatable-device-code", "dc", "device-c", "dw", "device-w", "ewp",
      "extensible-whole-program", "Xptxas", "ptxas-options", "split-compile", "frandom-seed", "jtd",
      "jump-table-density"};
  // clang-format on
  if (!option.starts_with('-')) return false;
  option.remove_prefix(option.starts_with("--") ? 2 : 1);
  return std::ranges::any_of(kNames, [&](std::string_view name) { return option.starts_with(name); });
}

/// The value of "-Ivalue", "-I=value" or "--include-path=value". Spellings that may mean two things are
/// doubts.
std::optional<std::string> value_of(std::string_view option, std::string_view brief, std::string_view full) {
  const auto name = option.starts_with(full) ? full : brief;
  if (!option.starts_with(name)) return std::nullopt;
  option.remove_prefix(name.size());
  if (option.starts_with('=') || option.starts_with(' ')) option.remove_prefix(1);
  if (option.empty() || option.starts_with(' ') || option.ends_with(' ') || option.starts_with('"'))
    throw Doubt();
  return std::string(option);
}

/// kAbsent or kFolder; nothing for a file.
std::optional<std::string_view> unless_file(const Path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) {
    if (errno != ENOENT && errno != ENOTDIR && errno != ENAMETOOLONG) throw Doubt();
    return kAbsent;
  }
  return S_ISDIR(status.st_mode) ? std::optional(kFolder) : std::nullopt;
}

std::string contents_state(const std::string& text) { return std::string(kContents) + digest_of(text); }
std::string stamp_state(const Path& path) { return std::string(kStamp) + stamp_of(path).value_or(""); }
std::string working_state() { return std::string(kWorkingFolder) + std::filesystem::current_path().string(); }

class Search {
public:
  Search(const Source& source, const std::vector<std::string>& expressions,
         const std::vector<std::string>& toolkit)
      : source_(source), toolkit_(toolkit) {
    std::string preamble;
    for (const auto& option : source.options) preamble += take_option(option) + "\n";
    for (const auto& expression : expressions) preamble += expression + "\n";
    pending_.push_back({preamble});
    pending_.push_back({source.text});
    while (!pending_.empty()) {
      for (; !pending_.empty(); pending_.pop_front()) scan(pending_.front());
      // The files that these name may define their macros anew.
      for (const auto& [includer, macro] : computed_) follow_computed(includer, macro);
    }
  }

  Fields findings() const {
    Fields result;
    for (const auto& [path, state] : states_) result.insert(result.end(), {path, state});
    // A name that is found from here may be spelt out in the result, by __FILE__.
    if (uses_working_folder_) result.insert(result.end(), {".", working_state()});
    return result;
  }

private:
  struct Includer {
    Path folder;
    bool is_toolkit = false;
    Path name;  ///< As it was included.
  };
  struct Text {
    std::string contents;
    Includer as_includer;
  };

  /// Returns the directive that does the same, if there is one.
  std::string take_option(const std::string& option) {
    if (const auto folder = value_of(option, "-I", "--include-path")) {
      if (folder->find(',') != std::string::npos) throw Doubt();  // It may be a list.
      folders_.emplace_back(*folder);
    } else if (const auto header = value_of(option, "-include", "--pre-include")) {
      if (header->find(',') != std::string::npos) throw Doubt();
      return "#include \"" + *header + "\"";
    } else if (auto macro = value_of(option, "-D", "--define-macro")) {
      if (const auto equals = macro->find('='); equals != std::string::npos) (*macro)[equals] = ' ';
      return "#define " + *macro;
    } else if (!is_plain_option(option)) {
      throw Doubt();
    }
    return {};
  }

  void scan(const Text& text) {
    Directives directives(text.contents);
    const auto& includer = text.as_includer;
    if (directives.is_inscrutable || (directives.tests_for_unknown_file && !includer.is_toolkit))
      throw Doubt();
    for (auto& definition : directives.definitions) definitions_.insert(std::move(definition));
    for (const auto& operand : directives.includes) {
      if (operand.kind == Operand::Kind::Macro) {
        computed_.emplace_back(includer, operand.text);
      } else {
        follow(includer, operand);
      }
    }
  }

  void follow_computed(const Includer& includer, const std::string& macro) {
    if (std::set<std::string> seen; follow_macro(includer, macro, seen)) return;
    if (!includer.is_toolkit) throw Doubt();
    // Thrust computes the names of its own files, which only another Thrust could hide.
    const auto library = *includer.name.begin();
    for (const auto& folder : folders_) {
      if (!is_toolkit(folder) && state_of(folder / library, library) != kAbsent) throw Doubt();
    }
  }

  /// Follows all that the macro is ever defined as. False if that is not always a name.
  bool follow_macro(const Includer& includer, const std::string& macro, std::set<std::string>& seen) {
    if (!seen.insert(macro).second) return true;
    const auto [first, last] = definitions_.equal_range(macro);
    if (first == last) return !macro.starts_with("__");  // which may be built in
    return std::all_of(first, last, [&](const auto& definition) {
      const auto& value = definition.second;
      if (value.kind == Operand::Kind::Macro) return follow_macro(includer, value.text, seen);
      if (value.kind == Operand::Kind::Other ||
          (value.kind == Operand::Kind::Angled && may_expand(value.text)))
        return false;
      follow(includer, value);
      return true;
    });
  }

  /// In a macro's value, the words between < and > are expanded in their turn.
  bool may_expand(std::string name) const {
    std::ranges::replace(name, '.', '/');
    return name.find_first_of(" \t(-+") != std::string::npos || name.find("__") != std::string::npos ||
           std::ranges::any_of(Path(name), [&](const Path& word) {
             return word == "linux" || word == "unix" || definitions_.contains(word);
           });
  }

  void follow(const Includer& includer, const Operand& operand) {
    if (operand.text.empty()) return;
    auto spelling = operand.text;
    look_for(includer, spelling, operand.kind);
    std::ranges::replace(spelling, '\\', '/');
    if (spelling != operand.text) look_for(includer, spelling, operand.kind);
  }

  void look_for(const Includer& includer, const Path& name, Operand::Kind kind) {
    if (kind == Operand::Kind::Quoted || !includer.is_toolkit) visit(includer.folder / name, name);
    if (!names_.insert(name).second) return;
    for (const auto& folder : folders_) visit(folder / name, name);
    for (const auto& folder : toolkit_) visit(folder / name, name);
    for (const auto& [given, text] : source_.headers) {
      if (Path(given).filename() == name.filename() && given_headers_.insert(given).second)
        pending_.push_back({text, {Path(given).parent_path()}});
    }
  }

  /// Where ".." follows a link or a missing folder, it has two meanings.
  void visit(const Path& path, const Path& name) {
    const auto normal = path.lexically_normal();
    state_of(normal, name);
    if (path.native().find("..") == std::string::npos) return;
    std::error_code ignored;
    state_of(path, name, equivalent(path.parent_path() / ".", normal.parent_path() / ".", ignored));
  }

  bool is_toolkit(const Path& path) const {
    const auto normal = (path.lexically_normal() / "").native();
    return std::ranges::any_of(toolkit_,
                               [&](const std::string& folder) { return normal.starts_with(folder + "/"); });
  }

  /// Notes what is at `path`, or only the first folder on the way that is missing. A new file is scanned
  /// later.
  std::string_view state_of(const Path& path, const Path& name, bool is_scanned = false) {
    if (const auto known = states_.find(path); known != states_.end()) return known->second;
    if (states_.size() > kMostPlaces) throw Doubt();
    const auto parent = path.parent_path();
    if (parent.has_relative_path() && state_of(parent, name) == kAbsent) return kAbsent;
    if (const auto state = unless_file(path)) return states_[path] = *state;

    uses_working_folder_ |= path.is_relative();
    const bool in_toolkit = is_toolkit(path);
    auto stamp = stamp_state(path);
    auto text = read_text(path);
    const auto& state = states_[path] = in_toolkit ? std::move(stamp) : contents_state(text);
    if (!is_scanned) pending_.push_back({std::move(text), {parent, in_toolkit, name}});
    return state;
  }

  const Source& source_;
  const std::vector<std::string>& toolkit_;
  std::vector<Path> folders_;
  std::deque<Text> pending_;
  std::set<std::string> names_, given_headers_;
  std::multimap<std::string, Operand> definitions_;
  std::vector<std::pair<Includer, std::string>> computed_;
  std::map<std::string, std::string> states_;
  bool uses_working_folder_ = false;
};

bool is_in_state(const Path& path, const std::string& state) {
  if (state.starts_with(kStamp)) return stamp_state(path) == state;
  if (state.starts_with(kContents)) return contents_state(read_text(path)) == state;
  return state.starts_with(kWorkingFolder) ? working_state() == state : unless_file(path) == state;
}

}  // namespace

std::optional<Includes> Includes::of(const Source& source, const std::vector<std::string>& expressions,
                                     const std::vector<std::string>& toolkit) {
  try {
    return Includes(Search(source, expressions, toolkit).findings());
  } catch (const std::exception&) {  // a doubt, or a file that cannot be read
    return std::nullopt;
  }
}

bool Includes::are_unchanged() const {
  try {
    for (std::size_t i = 0; i < findings_.size(); i += 2) {
      if (!is_in_state(findings_[i], findings_.at(i + 1))) return false;
    }
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

}  // namespace outspan

#include <fmt/format.h>
#include <outspan/polyglot.h>
#include <unistd.h>

#include <algorithm>

#include "base/posix.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"

namespace outspan::cli {
namespace {

constexpr const char* kOptionsVariable = "OUTSPAN_POLYGLOT_OPTIONS";

/// Paths are from the installation's root.
struct Interpreter {
  std::vector<std::string> programs;  ///< The first that is on the path runs.
  std::string binding;                ///< A file that shows that the binding is installed.
  std::string search_variable;
  std::vector<std::string> search_folders;
  std::vector<std::string> flags;
};

const std::map<std::string, Interpreter>& interpreters() {
  static const std::map<std::string, Interpreter> table{
      {"node",
       {{"node"},
        "lib/node_modules/outspan",
        "NODE_PATH",
        {"lib/node_modules"},
        {"--require", "outspan/register"}}},
      {"python",
       {{"python", "python3"}, "python/outspan", "PYTHONPATH", {"python", "python/outspan/_graal"}}},
      {"ruby", {{"ruby"}, "lib/ruby/outspan", "RUBYLIB", {"lib/ruby"}, {"-routspan/polyglot"}}},
      {"Rscript",
       {{"Rscript"},
        "lib/R/outspan",
        "R_LIBS",
        {"lib/R"},
        {"--default-packages=datasets,utils,grDevices,graphics,stats,methods,outspan"}}}};
  return table;
}

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](auto prefix) { return text.starts_with(prefix); });
}

bool is_for_graalvm(std::string_view flag) {
  return flag == "--polyglot" || flag == "--jvm" || flag == "--native" || flag == "--WithThread" ||
         flag == "--experimental-options" ||
         starts_with_any(flag, {"--jvm.", "--vm.", "--log.", "--engine.", "--js.", "--python."});
}

void prepend_to(const std::string& variable, const std::string& text, char separator) {
  const auto rest = environment_variable(variable);
  setenv(variable.c_str(), (rest ? text + separator + *rest : text).c_str(), 1);
}

/// Passes the options on in the environment, where the first line counts, and returns the other arguments.
std::vector<std::string> take_options(const std::vector<std::string>& arguments) {
  std::vector<std::string> rest;
  auto next = arguments.begin();
  for (; next != arguments.end() && next->starts_with('-') && *next != "--"; ++next) {
    if (starts_with_any(*next, {"--controller.", "--grcuda.", "--outspan."})) {
      if (next->find('\n') != std::string::npos) throw UsageError("An option has a line break. Remove it.");
      prepend_to(kOptionsVariable, next->substr(2), '\n');
    } else if (!is_for_graalvm(*next)) {
      rest.push_back(*next);
    }
  }
  rest.insert(rest.end(), next, arguments.end());
  outspan_polyglot* trial = nullptr;
  if (outspan_polyglot_open(nullptr, 0, &trial) != OUTSPAN_OK) throw UsageError(outspan_last_error());
  outspan_polyglot_release(trial);
  return rest;
}

}  // namespace

std::vector<std::string> interpreter_names() {
  std::vector<std::string> names;
  for (const auto& [name, interpreter] : interpreters()) names.push_back(name);
  return names;
}

int interpret(const std::string& name, const std::vector<std::string>& arguments) {
  const auto& interpreter = interpreters().at(name);
  const auto root = installation_root();
  auto command = take_options(arguments);
  if (!std::filesystem::exists(root / interpreter.binding)) {
    throw std::runtime_error(
        fmt::format("The binding for {} is not in {}. In a clone, `./dev setup` builds it.", name,
                    (root / interpreter.binding).string()));
  }
  for (const auto& folder : interpreter.search_folders)
    prepend_to(interpreter.search_variable, root / folder, ':');
  command.insert(command.begin(), interpreter.flags.begin(), interpreter.flags.end());
  std::vector<char*> words{nullptr};
  for (auto& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  for (auto program : interpreter.programs) {
    words.front() = program.data();
    execvp(program.c_str(), words.data());
  }
  throw std::runtime_error(fmt::format("Cannot start {}: {}. Install it, and put it on the path.",
                                       joined(interpreter.programs, " or "), system_reason()));
}

}  // namespace outspan::cli

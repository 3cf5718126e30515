#include "compat/settings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/posix.hpp"
#include "base/text.hpp"
#include "compat/bandwidths.hpp"
#include "files/input_file.hpp"

namespace outspan::compat {
namespace {

using Rule = PolicySettings::Rule;
using Parents = PolicySettings::Parents;
using Words = std::vector<std::string>;

constexpr std::string_view kOwnPrefix = "outspan.";

struct Option {
  Words values;  ///< The first is the default. If there is no other, any text is taken.
  bool shapes_context = false;
};

const std::map<std::string, Option>& all_options() {
  static const auto options = [] {
    const Words off{"false", "true"}, on{"true", "false"};
    std::map<std::string, Option> table{
        {"controller.WorkersNetInfo", {{""}, true}},
        {"controller.WorkerSelectionPolicy",
         {{"auto", "round-robin", "k-steps", "vector-step", "min-transfer-size", "min-transfer-time"}, true}},
        {"controller.VectorStep", {{"[1, 2, 3]"}}},
        {"controller.LinkBandwidthPath", {{"$GRCUDA_DIST_HOME/link_bandwidth.csv"}}},
        {"controller.DependencyPolicy", {{"with-const", "no-const"}}},
        {"controller.EnableTimers", {off, true}},
        {"controller.EnableMockWorker", {off, true}},
        {"grcuda.ExecutionPolicy", {{"async", "sync"}}},
        {"grcuda.DependencyPolicy", {{"no-const", "with-const"}}},
        {"grcuda.NumberOfGPUs", {{"all"}, true}},
        {"grcuda.DeviceSelectionPolicy",
         {{"auto", "single-gpu", "round-robin", "stream-aware", "min-transfer-size", "minmin-transfer-time",
           "minmax-transfer-time"},
          true}},
        {"grcuda.DataThreshold", {{"0.1"}}},
        {"grcuda.BandwidthMatrix",
         {{"$GRCUDA_HOME/projects/resources/connection_graph/datasets/connection_graph.csv"}}},
        {"grcuda.ExportDAG", {{"false"}, true}},
        {"grcuda.EnableComputationTimers", {off, true}},
        {"grcuda.RetrieveNewStreamPolicy", {{"reuse", "always-new"}}},
        {"grcuda.RetrieveParentStreamPolicy",
         {{"same-as-parent", "disjoint", "multigpu-early-disjoint", "multigpu-disjoint"}}},
        {"grcuda.MemAdvisePolicy", {{"none", "read-mostly", "preferred"}}},
        {"grcuda.InputPrefetch", {off}},
        {"grcuda.ForceStreamAttach", {off}}};
    for (const std::string library : {"CuBLAS", "CuML", "CuSPARSE", "TensorRT"}) {
      table["grcuda." + library + "Enabled"] = {library == "TensorRT" ? off : on};
      table["grcuda." + library + "Library"] = {{""}};
    }
    return table;
  }();
  return options;
}

[[noreturn]] void refuse(const std::string& name, const std::string& value, std::string_view wanted) {
  throw ArgumentError(fmt::format("{} cannot be '{}'. Give {}.", name, value, wanted));
}

/// One language's options, read with their defaults.
class Reader {
public:
  Reader(const std::string& language, const OptionTexts& given) : prefix_(language + "."), given_(given) {}

  std::string text(const std::string& name) const {
    const auto& known = all_options().at(prefix_ + name).values;
    if (!is_given(name)) return known.front();
    std::string value(trimmed(given_.at(prefix_ + name)));
    if (known.size() == 1) return value;
    if (std::ranges::count(known, lowercase(value)) == 0) refuse(name, "one of: " + joined(known));
    return lowercase(value);
  }
  bool is_given(const std::string& name) const { return given_.contains(prefix_ + name); }
  bool is_on(const std::string& name) const { return text(name) == "true"; }
  [[noreturn]] void refuse(const std::string& name, std::string_view wanted) const {
    compat::refuse(prefix_ + name, given_.at(prefix_ + name), wanted);
  }

  /// The default starts with a variable. A file that is not there tells of no link.
  Bandwidths bandwidths(const std::string& name) const {
    auto path = text(name);
    if (!is_given(name)) {
      const auto home = environment_variable(path.substr(1, path.find('/') - 1));
      if (!home) return {};
      path.replace(0, path.find('/'), *home);
    }
    if (std::error_code ignored; std::filesystem::exists(path, ignored))
      return parse_bandwidths(read_text(path), path);
    warn_once(fmt::format("{} does not exist, so all links count as equally slow. Correct {}{}.", path,
                          prefix_, name));
    return {};
  }

private:
  std::string prefix_;
  const OptionTexts& given_;
};

std::vector<std::uint64_t> vector_steps(const Reader& reader) {
  auto text = reader.text("VectorStep");
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  std::vector<std::uint64_t> steps;
  for (const auto& part : split_list(text)) steps.push_back(parse_count(part).value_or(0));
  if (steps.empty() || std::ranges::count(steps, 0) > 0)
    reader.refuse("VectorStep", "positive counts, as in [1, 2, 3]");
  return steps;
}

void read_controller(const Reader& reader, OptionTexts own, Settings& settings) {
  auto workers = reader.text("WorkersNetInfo");
  std::erase(workers, ' ');
  if (!workers.empty() && workers.find(':') == std::string::npos)
    reader.refuse("WorkersNetInfo", "a list such as 'host:port, host:port'");
  if (!workers.empty()) own["workers"] = workers;
  if (reader.is_given("WorkerSelectionPolicy")) own["policy"] = reader.text("WorkerSelectionPolicy");
  settings.is_mock = reader.is_on("EnableMockWorker");
  if (settings.is_mock) own["workers"] = "1", own["device"] = "cpu";
  settings.context = Options::parse(own);
  const auto steps = vector_steps(reader);
  if (reader.text("WorkerSelectionPolicy") == "vector-step") settings.context.policy.steps = steps;
  settings.writes_timers = reader.is_on("EnableTimers");
}

std::optional<std::filesystem::path> graph_file(const Reader& reader) {
  const auto name = reader.text("ExportDAG");
  if (lowercase(name) == "false") return std::nullopt;
  std::error_code ignored;
  auto file = std::filesystem::absolute(name.ends_with(".dot") ? name : name + ".dot");
  if (name.empty() || !std::filesystem::is_directory(file.parent_path(), ignored))
    reader.refuse("ExportDAG", "false, or a path in a folder that exists");
  return file;
}

void read_grcuda(const Reader& reader, const OptionTexts& own, Settings& settings) {
  static const std::map<std::string, Rule> rules{{"auto", Rule::Auto},
                                                 {"single-gpu", Rule::Current},
                                                 {"round-robin", Rule::RoundRobin},
                                                 {"stream-aware", Rule::FewestStreams},
                                                 {"min-transfer-size", Rule::LargestShare},
                                                 {"minmin-transfer-time", Rule::FastestLink},
                                                 {"minmax-transfer-time", Rule::SlowestLink}};
  static const std::map<std::string, Parents> parents{{"same-as-parent", Parents::First},
                                                      {"disjoint", Parents::FirstUnclaimed},
                                                      {"multigpu-disjoint", Parents::AmongUnclaimed},
                                                      {"multigpu-early-disjoint", Parents::Early}};
  settings.context = Options::parse(own);
  auto& policy = settings.context.policy;
  const auto threshold = parse_real(reader.text("DataThreshold")).value_or(-1);
  if (threshold < 0 || threshold > 1) reader.refuse("DataThreshold", "a number from 0 to 1");
  if (reader.is_given("DeviceSelectionPolicy")) {
    policy = {.rule = rules.at(reader.text("DeviceSelectionPolicy")),
              .is_among_devices = true,
              .parents = parents.at(reader.text("RetrieveParentStreamPolicy")),
              .threshold = threshold};
  }
  if (reader.text("NumberOfGPUs") != "all") {
    const auto count = parse_real(reader.text("NumberOfGPUs")).value_or(0.5);
    if (count != std::floor(count)) reader.refuse("NumberOfGPUs", "a count, or all");
    policy.most_devices = static_cast<std::size_t>(std::clamp<double>(count, 1, INT32_MAX));
  }
  settings.is_synchronous = reader.text("ExecutionPolicy") == "sync";
  settings.prints_timers = reader.is_on("EnableComputationTimers");
  settings.graph_file = graph_file(reader);
}

Settings without_files(const std::string& language, const OptionTexts& given) {
  OptionTexts own;
  for (const auto& [name, value] : given) {
    if (name.starts_with(kOwnPrefix)) own[name.substr(kOwnPrefix.size())] = value;
  }
  Settings settings;
  const Reader reader(language, given);
  for (const auto& name : option_names(language)) {
    const auto& option = all_options().at(name);
    const auto& value = settings.shown[name] = reader.text(name.substr(language.size() + 1));
    if (option.shapes_context && value != option.values.front()) settings.shaping[name] = value;
  }
  language == "controller" ? read_controller(reader, own, settings) : read_grcuda(reader, own, settings);
  settings.context.keeps_journal = settings.writes_timers || settings.prints_timers || settings.graph_file;
  return settings;
}

}  // namespace

Settings Settings::of(const std::string& language, const OptionTexts& given) {
  auto settings = without_files(language, given);
  auto& policy = settings.context.policy;
  if (policy.rule == Rule::FastestLink || policy.rule == Rule::SlowestLink) {
    policy.bandwidths = Reader(language, given)
                            .bandwidths(language == "controller" ? "LinkBandwidthPath" : "BandwidthMatrix");
  }
  return settings;
}

std::vector<std::string> option_names(const std::string& language) {
  std::vector<std::string> names;
  for (const auto& [name, option] : all_options()) {
    if (name.starts_with(language + ".")) names.push_back(name);
  }
  return names;
}

void check_options(const OptionTexts& given) {
  for (const auto& [name, value] : given) {
    if (all_options().contains(name) || name.starts_with("log.") || name.starts_with(kOwnPrefix)) continue;
    const auto known = option_names(name.substr(0, name.find('.')));
    throw ArgumentError(fmt::format("There is no option '{}'. {}.", name,
                                    known.empty() ? "Start its name with controller., grcuda. or outspan"
                                                  : "The options are: " + joined(known)));
  }
  for (const auto* language : {"controller", "grcuda"}) without_files(language, given);
}

}  // namespace outspan::compat

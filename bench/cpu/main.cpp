// Kernels on the CPU device, beside the same loops in C++ under -O3 -march=native and the same kernels in
// OpenCL on PoCL, all on as many threads and in huge pages.
//
// A runtime's time is the program's: from the first launch until the wait for the last returns.
#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <cmath>
#include <numeric>

#include "base/posix.hpp"
#include "race.hpp"

namespace outspan::bench {
namespace {

constexpr double kNativeMeanTarget = 0.8, kPoclMeanTarget = 0.5, kScalingTarget = 1.8;
constexpr const char* kRow = "{:<26}{:>9}{:>9}{:>9}{:>8}{:>8}{:>8}{:>9}{:>8}{}\n";

struct Options {
  std::vector<std::string> names;
  unsigned threads = usable_cores();
  double seconds = 0.35;
  bool no_pocl = false, no_scaling = false;
  std::string opencl = environment_variable("BENCH_OPENCL").value_or("libOpenCL.so.1");
};

std::vector<Case> cases_named(const std::vector<std::string>& names) {
  std::vector<Case> cases;
  std::string known;
  for (const auto& family : {streaming_cases, reduction_cases, matrix_cases, arithmetic_cases}) {
    for (const auto& one : family()) {
      cases.push_back(one);
      known.append(" ").append(one.name);
    }
  }
  const auto matches = [](const Case& one, const std::string& name) {
    return one.name.find(name) != std::string::npos;
  };
  for (const auto& name : names) {
    if (std::ranges::none_of(cases, [&](const Case& one) { return matches(one, name); }))
      throw std::runtime_error(fmt::format("No case has '{}' in its name. There are:{}.", name, known));
  }
  std::erase_if(cases, [&](const Case& one) {
    return !names.empty() &&
           std::ranges::none_of(names, [&](const auto& name) { return matches(one, name); });
  });
  return cases;
}

std::string figure(std::optional<double> value) { return value ? fmt::format("{:.2f}", *value) : ""; }

void print_mean(std::string_view baseline, const std::vector<double>& ratios, double target) {
  if (ratios.empty()) return;
  const double mean =
      std::pow(std::reduce(ratios.begin(), ratios.end(), 1.0, std::multiplies()), 1.0 / ratios.size());
  fmt::print("geometric mean of {} against {}: {:.2f}, target {}{}\n", ratios.size(), baseline, mean, target,
             mean > target ? "  missed" : "");
}

class Bench {
public:
  explicit Bench(const Options& options)
      : budget_(options.seconds), threads_(options.threads), outspan_(open_outspan(options.threads)) {
    if (!options.no_pocl) pocl_ = open_pocl(options.opencl, options.threads);
    if (!options.no_scaling && options.threads > 1) on_one_ = open_outspan(1);
    if (on_one_ && options.threads > 2) on_two_ = open_outspan(2);
    fmt::print("{} threads on each side; milliseconds for one run, and Outspan's time over the others'\n\n",
               options.threads);
    fmt::print(kRow, "", "Outspan", "C++", "PoCL", "/ C++", "target", "/ PoCL", "2 cores", "of C++", "");
  }

  void run(const Case& one) {
    std::vector<Entrant> entrants{{"C++", nullptr, threads_}, {"Outspan", outspan_.get()}};
    const auto enter = [&](bool wanted, const char* name, const std::unique_ptr<Runtime>& runtime) {
      if (wanted && runtime) entrants.push_back({name, runtime.get()});
    };
    const bool counts = one.kind != Case::Kind::kSecondBaseline,
               scales = one.kind == Case::Kind::kComputeBound;
    enter(counts, "PoCL", pocl_);
    enter(scales, "Outspan on one thread", on_one_);
    enter(scales, "Outspan on two threads", on_two_);
    const bool compares_scaling = scales && on_one_;
    if (compares_scaling)
      entrants.insert(entrants.end(),
                      {{"C++ on one thread", nullptr, 1}, {"C++ on two threads", nullptr, 2}});
    const auto times = race(one.make(), entrants, budget_);
    const auto time_of = [&](const std::unique_ptr<Runtime>& runtime) -> std::optional<double> {
      const auto found = std::ranges::find(entrants, runtime.get(), &Entrant::runtime);
      return runtime && found != entrants.end() ? std::optional(times[found - entrants.begin()])
                                                : std::nullopt;
    };

    const double native = times[0], ours = times[1];
    std::optional<double> over_pocl, scaling, native_scaling;
    if (compares_scaling) native_scaling = times[times.size() - 2] / times.back();
    if (counts) over_native_.push_back(ours / native);
    if (const auto pocl = time_of(pocl_)) over_pocl = over_pocl_.emplace_back(ours / *pocl);
    if (const auto alone = time_of(on_one_)) scaling = *alone / time_of(on_two_).value_or(ours);
    std::string verdict = one.target && ours / native > *one.target ? "  missed" : "";
    if (scaling && *scaling < kScalingTarget) verdict += fmt::format("  scales below {}", kScalingTarget);
    fmt::print(kRow, one.name, figure(ours), figure(native), figure(time_of(pocl_)), figure(ours / native),
               figure(one.target), figure(over_pocl), figure(scaling), figure(native_scaling), verdict);
    static_cast<void>(std::fflush(stdout));
  }

  void conclude() const {
    fmt::print("\n");
    print_mean("C++", over_native_, kNativeMeanTarget);
    print_mean("PoCL", over_pocl_, kPoclMeanTarget);
  }

private:
  std::chrono::duration<double> budget_;
  unsigned threads_;
  std::unique_ptr<Runtime> outspan_, pocl_, on_one_, on_two_;
  std::vector<double> over_native_, over_pocl_;
};

}  // namespace
}  // namespace outspan::bench

int main(int argc, char** argv) try {
  using namespace outspan::bench;
  Options options;
  CLI::App app(
      "Times kernels on the CPU device, beside C++ and PoCL. '2 cores' is the speed-up of two threads over "
      "one, and 'of C++' the same for the C++ loop, which shows what the machine allows.");
  app.add_option("names", options.names, "Run only the cases whose names contain one of these");
  app.add_option("--threads", options.threads, "For every side")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  app.add_option("--seconds", options.seconds, "For each side of a case")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  app.add_flag("--no-pocl", options.no_pocl, "Leave out OpenCL");
  app.add_flag("--no-scaling", options.no_scaling, "Leave out the runs on one thread and on two");
  CLI11_PARSE(app, argc, argv);

  const auto cases = cases_named(options.names);
  Bench bench(options);
  for (const auto& one : cases) {
    try {
      bench.run(one);
    } catch (const std::exception& error) {
      throw std::runtime_error(fmt::format("{}: {}", one.name, error.what()));
    }
  }
  bench.conclude();
} catch (const std::exception& error) {
  static_cast<void>(std::fprintf(stderr, "%s\n", error.what()));
  return 1;
}

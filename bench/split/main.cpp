// Runs each pattern under a cap of an eighth of its data, beside the same launch run whole.
#include <fmt/format.h>

#include <algorithm>
#include <ctime>

#include "controller/kernel.hpp"
#include "patterns.hpp"

namespace outspan::bench {
namespace {

constexpr int kLaunches = 5;

double seconds_on(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) / 1e9;
}

/// A pattern's arrays and kernel, in a context of their own.
class Side {
public:
  /// With `times_pieces`, nothing else runs beside a piece.
  Side(const Pattern& pattern, const std::vector<std::vector<int>>& contents, std::uint64_t cap,
       bool times_pieces)
      : pattern_(pattern),
        context_(connect(cap, times_pieces)),
        kernel_(context_, Kernel::build(*context_, {pattern.source}, "k", {})) {
    for (const auto& values : contents)
      arrays_.emplace_back(Array::zeros(context_, Dtype::parse("int32"), {values.size()}))
          .write(std::as_bytes(std::span(values)));
    for (const auto& array : arrays_) arguments_.push_back({&array});
    for (const auto scalar : pattern.scalars) arguments_.push_back({Argument::Integer{scalar}});
    context_->sync();
  }

  struct Times {
    double planning = 0, all = 0;
  };
  /// Planning is all that the launching thread computes.
  Times launch() {
    const Times start{seconds_on(CLOCK_THREAD_CPUTIME_ID), seconds_on(CLOCK_MONOTONIC)};
    kernel_.launch(pattern_.geometry, arguments_);
    const auto planning = seconds_on(CLOCK_THREAD_CPUTIME_ID) - start.planning;
    context_->sync();
    return {planning, seconds_on(CLOCK_MONOTONIC) - start.all};
  }

  double quickest_kernel() {
    return std::chrono::duration<double>(
               std::ranges::min(context_->history().launches, {}, &Journal::Entry::running).running)
        .count();
  }

  std::vector<int> result() const {
    std::vector<int> values(pattern_.arrays[0].count);
    arrays_[0].read(std::as_writable_bytes(std::span(values)));
    return values;
  }

  Statistics statistics() { return context_->status().statistics; }

private:
  static std::shared_ptr<Context> connect(std::uint64_t cap, bool times_pieces) {
    auto options = Options::parse({{"workers", "1"}});
    options.limits.device_bytes = cap;
    options.keeps_journal = options.is_serial = times_pieces;
    return Context::connect(options);
  }

  const Pattern& pattern_;
  std::shared_ptr<Context> context_;
  Kernel kernel_;
  std::vector<Array> arrays_;
  std::vector<Argument> arguments_;
};

std::string judged(double value, double target, int digits, std::string_view unit = "") {
  return fmt::format("{:.{}f}{}{}", value, digits, unit, value > target ? "!" : " ");
}

void measure(const Pattern& pattern) {
  std::vector<std::vector<int>> contents;
  std::uint64_t data = 0, touched = 0;
  for (const auto& [count, element, is_read, is_written] : pattern.arrays) {
    auto& values = contents.emplace_back(count);
    for (std::uint64_t i = 0; i < count; ++i) values[i] = element(i);
    data += count * sizeof(int);
    touched += count * sizeof(int) * ((is_read ? 1 : 0) + (is_written ? 1 : 0));
  }
  double whole_time = 0, split_time = 0;
  {
    Side whole(pattern, contents, kUnlimited, true), split(pattern, contents, data / 8, true);
    for (int i = 0; i < kLaunches; ++i) whole.launch(), split.launch();
    if (whole.result() != split.result())
      throw std::runtime_error(pattern.name + ": split differs from whole");
    whole_time = whole.quickest_kernel(), split_time = split.quickest_kernel();
  }
  Side side(pattern, contents, data / 8, false);
  const auto first = side.launch();
  side.result();
  const auto counts = side.statistics();
  auto total = first;
  for (int i = 1; i < kLaunches; ++i) {
    const auto next = side.launch();
    total = {total.planning + next.planning, total.all + next.all};
  }
  const auto staged =
      static_cast<double>(counts.bytes_to_device + counts.bytes_from_device) / static_cast<double>(touched);
  fmt::print("{:<25}{:>7}{:>10}{:>10.1f}{:>10.1f}{:>9}{:>13.1f}{:>10}\n", pattern.name, counts.pieces,
             judged(staged, pattern.has_reuse ? staged : 1.1, 3), 1e3 * whole_time, 1e3 * split_time,
             judged(split_time / whole_time, 1.3, 2), 1e3 * first.planning,
             judged(100 * total.planning / total.all, 2, 1, "%"));
  std::fflush(stdout);
}

}  // namespace
}  // namespace outspan::bench

int main(int count, char** words) try {
  const std::vector<std::string> names(words + 1, words + count);
  const auto patterns = outspan::bench::patterns();
  for (const auto& name : names) {
    if (std::ranges::count(patterns, name, &outspan::bench::Pattern::name) > 0) continue;
    fmt::print("usage: ./dev bench split [PATTERN...]; the patterns are:\n");
    for (const auto& pattern : patterns) fmt::print("  {}\n", pattern.name);
    return name == "--help" ? 0 : 2;
  }
  fmt::print("{:<25}{:>7}{:>10}{:>10}{:>10}{:>9}{:>13}{:>10}\n", "", "pieces", "staged", "whole ms",
             "split ms", "ratio", "1st plan ms", "planning");
  fmt::print("{:<32}{:>10}{:>29}{:>23}\n", "target (! if missed)", "1.1 ", "1.3 ", "2% ");
  for (const auto& pattern : patterns) {
    if (names.empty() || std::ranges::count(names, pattern.name) > 0) outspan::bench::measure(pattern);
  }
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}

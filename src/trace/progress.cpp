#include "trace/progress.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <cmath>

namespace outspan::trace {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

constexpr nanoseconds kRedrawInterval = 200ms, kLeastPlainInterval = 10s;
constexpr std::size_t kUsualColumns = 80, kShortestBar = 8, kLongestBar = 40;
constexpr std::string_view kPrefix = "outspan: ";

/// "0:07", "1:02:03".
std::string clock_time(double seconds) {
  constexpr double kLongest = 100 * 3600 - 1;
  const auto whole = static_cast<int>(std::min(seconds, kLongest));
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

/// `share` is from 0 to 1.
std::string in_words(nanoseconds waited, double share) {
  const double seconds = std::chrono::duration<double>(waited).count();
  if (share == 0) return "waiting for " + clock_time(seconds);
  // The small term keeps 29 of 100 from showing as 28%.
  return fmt::format("{}% in {}, about {} left", static_cast<int>(share * 100 + 1e-9), clock_time(seconds),
                     clock_time(std::ceil(seconds * (1 - share) / share - 1e-9)));
}

/// What does not fit is left out: first the bar, then the prefix, then the end of the words.
std::string fitted(const std::string& words, double share, std::size_t width) {
  // With room for the usual words set aside, the bar keeps its length as they change.
  constexpr std::size_t kUsualWords = std::string_view("100% in 10:00, about 10:00 left").size();
  const auto taken = kPrefix.size() + std::max(words.size(), kUsualWords) + std::string_view("[] ").size();
  if (share > 0 && taken + kShortestBar <= width) {
    const auto length = std::min(width - taken, kLongestBar);
    const std::string filled(static_cast<std::size_t>(share * static_cast<double>(length)), '#');
    return fmt::format("{}[{:-<{}}] {}", kPrefix, filled, length, words);
  }
  return kPrefix.size() + words.size() <= width ? std::string(kPrefix) + words : words.substr(0, width);
}

/// One less than the terminal's, as some wrap when the last column is written.
std::size_t usable_columns(int terminal) {
  winsize size{};
  return (ioctl(terminal, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : kUsualColumns) - 1;
}

/// The terminal's line then belongs to the shell, or to another job.
bool is_in_background(int terminal) {
  const auto foreground = tcgetpgrp(terminal);
  return foreground > 0 && foreground != getpgrp();
}

void send(int descriptor, const std::string& text) {
  [[maybe_unused]] const auto count = write(descriptor, text.data(), text.size());
}

}  // namespace

ProgressBar::~ProgressBar() {
  if (drawn_ == 0 || is_in_background(descriptor_)) return;
  send(descriptor_, '\r' + std::string(std::min(drawn_, usable_columns(descriptor_)), ' ') + '\r');
}

void ProgressBar::show(nanoseconds waited, std::uint64_t done, std::uint64_t total) {
  if (waited < due_) return;
  const double share =
      total == 0 ? 0 : static_cast<double>(std::min(done, total)) / static_cast<double>(total);
  const auto words = in_words(waited, share);
  if (isatty(descriptor_) == 0) {
    due_ = waited + std::max(kLeastPlainInterval, waited / 4);
    send(descriptor_, fmt::format("{}{}\n", kPrefix, words));
    return;
  }
  due_ = waited + kRedrawInterval;
  if (is_in_background(descriptor_)) return;
  const auto width = usable_columns(descriptor_);
  redraw(fitted(words, share, width), width);
}

/// Blanks cover the rest of the last line, which needs no escape codes.
void ProgressBar::redraw(std::string line, std::size_t width) {
  drawn_ = std::max(line.size(), std::min(drawn_, width));
  line.resize(drawn_, ' ');
  send(descriptor_, '\r' + line);
}

}  // namespace outspan::trace

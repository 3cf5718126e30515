#pragma once
#include <unistd.h>

#include <chrono>
#include <cstdint>
#include <string>

namespace outspan::trace {

/// Shows how far one wait has come: on a terminal as a line that is redrawn, and elsewhere as plain lines,
/// seldom. Reads no clock, makes no system call during a short wait, and ignores failures to write.
class ProgressBar {
public:
  /// The descriptor stays the caller's.
  explicit ProgressBar(int descriptor = STDERR_FILENO) : descriptor_(descriptor) {}
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  /// Erases the line, if it drew one on a terminal.
  ~ProgressBar();

  /// `done` of `total` units of work, in any unit, have finished during `waited`. Call it as often as you
  /// like: it draws nothing before two seconds, and then at most five times a second.
  void show(std::chrono::nanoseconds waited, std::uint64_t done, std::uint64_t total);

private:
  void redraw(std::string line, std::size_t width);

  int descriptor_;
  std::chrono::nanoseconds due_ = std::chrono::seconds(2);
  std::size_t drawn_ = 0;  ///< Columns that hold text.
};

}  // namespace outspan::trace

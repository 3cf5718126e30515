#pragma once
#include <stdexcept>
#include <vector>

#include "launcher/pipe.hpp"

namespace outspan::launcher {

/// As a shell reports a process that this signal ended.
constexpr int status_after(int signal) { return 128 + signal; }

/// A signal has asked this process to end.
struct Stopped : std::runtime_error {
  explicit Stopped(int number) : std::runtime_error("stopped by a signal"), signal(number) {}
  int signal;
};

struct Signal {
  int number = 0;
  /// The terminal's keys signal a whole process group.
  bool is_from_terminal = false;
};

/// From its construction on, signals do not end the process, but make `descriptor()` readable; so does the
/// end of a child. Those that were ignored, as under nohup, stay ignored. A process has one at a time.
class Signals {
public:
  Signals();
  Signals(const Signals&) = delete;
  Signals& operator=(const Signals&) = delete;
  ~Signals();

  int descriptor() const { return pipe_.read_end.get(); }
  /// The SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1 and SIGUSR2 that have come since the last call.
  /// It takes the news of a child's end too, so look at the children between this and the next wait.
  std::vector<Signal> take() const;
  /// Takes them, and throws Stopped for one of the first four.
  void throw_if_stopped() const;

private:
  Pipe pipe_;
};

}  // namespace outspan::launcher

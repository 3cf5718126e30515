#pragma once
#include <sys/types.h>
#include <unistd.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace outspan::launcher {

using Environment = std::map<std::string, std::string>;

Environment own_environment();
/// Leaves out the variables whose names start in one of these ways.
Environment without(Environment environment, std::initializer_list<std::string_view> prefixes);

/// Where a shell would find it.
std::optional<std::string> find_program(const std::string& name);
/// The same, but throws std::runtime_error if it is nowhere.
std::string require_program(const std::string& name);

/// How a process has ended.
struct Ending {
  int status = 0;      ///< As a shell reports it.
  std::string clause;  ///< Such as "exited with status 3".
};

/// A child that is killed with this object.
class Subprocess {
public:
  struct Setup {
    std::vector<std::string> command;
    Environment environment = own_environment();
    int input = STDIN_FILENO, output = STDOUT_FILENO, errors = STDERR_FILENO;
    /// The terminal's signals then do not reach it, and ours reach its descendants too.
    bool has_own_session = true;
    /// Whether the system kills it when this process is killed.
    bool dies_with_parent = false;
  };

  /// Throws std::runtime_error.
  explicit Subprocess(Setup setup);
  Subprocess(const Subprocess&) = delete;
  Subprocess& operator=(const Subprocess&) = delete;
  ~Subprocess();

  /// Does nothing once it has ended.
  void signal(int number) const;
  /// Nothing while it runs. Does not wait.
  const std::optional<Ending>& ending();

private:
  pid_t id_ = 0;
  bool has_own_session_;
  std::optional<Ending> ending_;
};

}  // namespace outspan::launcher

#include "launcher/subprocess.hpp"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <sstream>

#include "launcher/pipe.hpp"
#include "launcher/signals.hpp"

namespace outspan::launcher {
namespace {

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  return pointers;
}

[[noreturn]] void refuse(const std::string& program, std::string_view reason) {
  throw std::runtime_error(
      fmt::format("Cannot start {}: {}. Check its name, its permissions and PATH.", program, reason));
}

bool is_executable(const std::string& path) {
  std::error_code ignored;
  return access(path.c_str(), X_OK) == 0 && std::filesystem::is_regular_file(path, ignored);
}

/// Runs between fork and exec, with all signals blocked, so it must not allocate. Returns only on failure.
void become(const Subprocess::Setup& setup, pid_t parent, const char* program, char* const* arguments,
            char* const* variables) {
  if (setup.has_own_session) setsid();
  if (setup.dies_with_parent && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)) return;
  for (int target = 0; const int source : {setup.input, setup.output, setup.errors}) dup2(source, target++);
  for (int number = 1; number < NSIG; ++number) {
    if (struct sigaction now{}; sigaction(number, nullptr, &now) == 0 && now.sa_handler != SIG_IGN)
      static_cast<void>(std::signal(number, SIG_DFL));
  }
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  execvpe(program, arguments, variables);  // Unlike execve, it gives a script without "#!" to the shell.
}

}  // namespace

Environment own_environment() {
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (const char* sign = std::strchr(*entry, '='))
      environment.emplace(std::string(*entry, sign - *entry), sign + 1);
  }
  return environment;
}

Environment without(Environment environment, std::initializer_list<std::string_view> prefixes) {
  std::erase_if(environment, [&](const auto& variable) {
    return std::ranges::any_of(prefixes, [&](auto prefix) { return variable.first.starts_with(prefix); });
  });
  return environment;
}

std::optional<std::string> find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) return is_executable(name) ? std::optional(name) : std::nullopt;
  std::istringstream folders(environment_variable("PATH").value_or("/usr/bin:/bin"));
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (auto path = (folder.empty() ? "." : folder) + "/" + name; is_executable(path)) return path;
  }
  return std::nullopt;
}

std::string require_program(const std::string& name) {
  const auto path = find_program(name);
  if (!path) refuse(name, "there is no such program");
  return *path;
}

Subprocess::Subprocess(Setup setup) : has_own_session_(setup.has_own_session) {
  const auto program = require_program(setup.command.front());
  std::vector<std::string> assignments;
  for (const auto& [name, value] : setup.environment)
    assignments.push_back(fmt::format("{}={}", name, value));
  const auto arguments = pointers_to(setup.command), variables = pointers_to(assignments);

  Pipe failure;
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const auto parent = getpid();
  id_ = fork();
  int error = id_ < 0 ? errno : 0;
  if (id_ == 0) {
    become(setup, parent, program.c_str(), arguments.data(), variables.data());
    error = errno;
    [[maybe_unused]] const auto written = write(failure.write_end.get(), &error, sizeof error);
    _exit(1);
  }
  failure.write_end = FileDescriptor();
  if (id_ > 0 && read(failure.read_end.get(), &error, sizeof error) > 0) waitpid(id_, nullptr, 0);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (error != 0) refuse(program, std::generic_category().message(error));
}

Subprocess::~Subprocess() {
  if (ending_) return;
  signal(SIGKILL);
  while (waitpid(id_, nullptr, 0) < 0 && errno == EINTR) continue;
}

void Subprocess::signal(int number) const {
  if (!ending_) kill(has_own_session_ ? -id_ : id_, number);
}

const std::optional<Ending>& Subprocess::ending() {
  int status = 0;
  if (ending_ || waitpid(id_, &status, WNOHANG) != id_) return ending_;
  if (WIFEXITED(status))
    return ending_ = {WEXITSTATUS(status), fmt::format("exited with status {}", WEXITSTATUS(status))};
  const int number = WTERMSIG(status);
  return ending_ = {status_after(number),
                    fmt::format("was ended by signal {} ({})", number, strsignal(number))};
}

}  // namespace outspan::launcher

#include "cluster/child_process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "base/error.hpp"
#include "base/posix.hpp"

namespace outspan::cluster {

ChildProcess::ChildProcess(std::vector<std::string> command, const std::vector<int>& descriptors) {
  constexpr int kFirst = STDERR_FILENO + 1;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  std::vector<FileDescriptor> copies;  // above their targets, so that none is overwritten before its turn
  for (int target = kFirst; const int descriptor : descriptors) {
    copies.emplace_back(fcntl(descriptor, F_DUPFD_CLOEXEC, kFirst + static_cast<int>(descriptors.size())));
    posix_spawn_file_actions_adddup2(&actions, copies.back().get(), target++);
  }
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);

  std::vector<char*> arguments(command.size() + 1);
  std::ranges::transform(command, arguments.begin(), [](std::string& word) { return word.data(); });
  errno = posix_spawn(&id_, arguments[0], &actions, &attributes, arguments.data(), environ);
  const auto reason = errno == 0 ? "" : system_reason();
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (!reason.empty()) {
    throw WorkerError(fmt::format(
        "Cannot start the worker {}: {}. Check the installation, `ulimit -u` and `-n`.", command[0], reason));
  }
}

bool ChildProcess::has_ended() const {
  siginfo_t state{};
  return id_ == 0 || waitid(P_PID, static_cast<id_t>(id_), &state, WEXITED | WNOHANG | WNOWAIT) != 0 ||
         state.si_pid != 0;
}

std::string ChildProcess::stop() {
  const auto id = std::exchange(id_, 0);
  if (id == 0) return "";
  int status = 0;
  // The program may have reaped it, and the id may then be another process's.
  auto reaped = waitpid(id, &status, WNOHANG);
  if (reaped == 0) kill(id, SIGKILL);
  while (reaped == 0 || (reaped < 0 && errno == EINTR)) reaped = waitpid(id, &status, 0);
  if (reaped < 0) return "";
  if (WIFEXITED(status)) return fmt::format("it exited with status {}", WEXITSTATUS(status));
  return fmt::format("signal {} ({}) ended it", WTERMSIG(status), strsignal(WTERMSIG(status)));
}

}  // namespace outspan::cluster

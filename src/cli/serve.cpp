#include <unistd.h>

#include <csignal>
#include <thread>

#include "cli/commands.hpp"
#include "controller/options.hpp"
#include "worker/server.hpp"
#include "worker/service.hpp"

namespace outspan::cli {
namespace {

/// A worker executes itself afresh after each context, with its variables and its standard input.
constexpr const char* kHasServedVariable = "OUTSPAN_HAS_SERVED";

void end_with_input() {
  // Slurm and mpirun send these to all of a job's processes, to warn the user's program.
  for (const int number : {SIGUSR1, SIGUSR2}) static_cast<void>(std::signal(number, SIG_IGN));
  std::thread([] {
    std::array<char, 256> ignored{};
    while (true) {
      const auto count = read(STDIN_FILENO, ignored.data(), ignored.size());
      if (count == 0 || (count < 0 && errno != EINTR)) _exit(0);
    }
  }).detach();
}

}  // namespace

int serve(const ServeRequest& request, const Settings& settings, char* const* arguments) {
  if (request.ends_with_context) {
    if (environment_variable(kHasServedVariable) == std::to_string(getpid())) return 0;
    setenv(kHasServedVariable, std::to_string(getpid()).c_str(), 1);
  }
  wire::Address where;
  Options options;
  try {
    where = wire::Address::parse(request.address);
    options = Options::parse(settings);
  } catch (const ArgumentError& error) {
    throw UsageError(error.what());
  }
  if (request.ends_with_input) end_with_input();
  if (options.limits.device == DeviceKind::Cuda) worker::require_gpus();
  worker::serve_network(where, wire::Token::read(options.token_file), options.limits, arguments);
}

int serve_parent() { worker::serve_parent(); }

}  // namespace outspan::cli

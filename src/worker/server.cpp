#include "worker/server.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "base/text.hpp"
#include "wire/lobby.hpp"
#include "worker/service.hpp"

namespace outspan::worker {
namespace {

using namespace std::chrono_literals;

constexpr const char* kListenerVariable = "OUTSPAN_INHERITED_LISTENER";
constexpr auto kHelloTime = 5s;
/// Time for a context that has just ended to be noticed. Its end drops the caller, who then calls again.
constexpr auto kBusyTime = 2s;

class Server {
public:
  Server(FileDescriptor listener, const wire::WorkerLimits& limits, char* const* arguments)
      : lobby_(std::move(listener)), limits_(limits), arguments_(arguments) {}

  [[noreturn]] void run(const wire::Token& token) {
    lobby_.expect(token, [this](std::unique_ptr<wire::Channel> channel) {
      std::thread([this, channel = std::move(channel)] { answer(*channel); }).detach();
    });
    lobby_.serve([](const wire::Refused& refusal) {
      static_cast<void>(std::fprintf(stderr, "outspan worker: refused a caller that %s\n", refusal.what()));
    });
    std::abort();  // Nothing stops this lobby.
  }

private:
  void answer(wire::Channel& channel) {
    if (!is_taken_.exchange(true)) {
      serve_context(channel,
                    {.interface = wire::interface_of(channel.descriptor()),
                     .lobby = &lobby_,
                     .refuses_ucx = limits_.is_sealed},
                    limits_, [this] { restart(); });
    }
    try {
      channel.receive(wire::Clock::now() + kHelloTime);
      std::this_thread::sleep_for(kBusyTime);
      const Failure busy{ErrorKind::Worker,
                         "It is serving another context. Close that one, or start another worker."};
      channel.send(wire::encode(wire::Welcome{.refusal = busy}));
    } catch (const wire::ConnectionLost&) {  // NOLINT(bugprone-empty-catch): it has not waited for the answer
    }
  }

  void restart() const {
    for (const int descriptor : open_descriptors()) {
      if (descriptor > STDERR_FILENO)
        fcntl(descriptor, F_SETFD, descriptor == lobby_.descriptor() ? 0 : FD_CLOEXEC);
    }
    setenv(kListenerVariable, std::to_string(lobby_.descriptor()).c_str(), 1);
    execv(program_.c_str(), arguments_);
    fmt::print(stderr, "outspan worker: cannot restart {}: {}\n", program_.string(), system_reason());
    _exit(1);
  }

  wire::Lobby lobby_;
  wire::WorkerLimits limits_;
  char* const* arguments_;
  std::filesystem::path program_ = std::filesystem::read_symlink("/proc/self/exe");
  std::atomic<bool> is_taken_ = false;
};

FileDescriptor listener_for(const wire::Address& address) {
  if (const auto inherited = parse_count(environment_variable(kListenerVariable).value_or("")))
    return FileDescriptor(static_cast<int>(*inherited));
  auto listener = wire::listen_on(address);
  fmt::print("listening on {}\n",
             wire::Address{address.host, wire::local_address(listener.get()).port}.text());
  static_cast<void>(std::fflush(stdout));
  return listener;
}

}  // namespace

void serve_network(const wire::Address& address, const wire::Token& token, const wire::WorkerLimits& limits,
                   char* const* arguments) {
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  Server(listener_for(address), limits, arguments).run(token);
}

}  // namespace outspan::worker

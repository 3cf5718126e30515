#include "worker/server.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "base/text.hpp"
#include "wire/handshake.hpp"
#include "worker/service.hpp"

namespace outspan::worker {
namespace {

using namespace std::chrono_literals;

constexpr const char* kListenerVariable = "OUTSPAN_INHERITED_LISTENER";
constexpr auto kHandshakeTime = 5s;
/// Time for a context that has just ended to be noticed. Its end drops the caller, who then calls again.
constexpr auto kBusyTime = 2s;
constexpr int kMostCallers = 256;

class Server {
public:
  Server(FileDescriptor listener, wire::Token token, const wire::WorkerLimits& limits, char* const* arguments)
      : listener_(std::move(listener)), token_(std::move(token)), limits_(limits), arguments_(arguments) {}

  [[noreturn]] void run() {
    while (true) {
      auto socket = wire::accept_from(listener_.get());
      if (!socket) std::this_thread::sleep_for(10ms);
      if (!socket || callers_ == kMostCallers) continue;
      ++callers_;
      std::thread([this, socket = std::move(socket)]() mutable {
        answer(std::move(socket));
        --callers_;
      }).detach();
    }
  }

private:
  void answer(FileDescriptor socket) {
    wire::Channel channel(std::move(socket), wire::kLongestGreeting);
    try {
      shake_hands(channel, wire::Side::Worker, token_, wire::Clock::now() + kHandshakeTime);
      if (!is_taken_.exchange(true))
        serve_context(channel, {.interface = wire::interface_of(channel.descriptor())}, limits_,
                      [this] { restart(); });
      channel.receive(wire::Clock::now() + kHandshakeTime);
      std::this_thread::sleep_for(kBusyTime);
      const Failure busy{ErrorKind::Worker,
                         "It is serving another context. Close that one, or start another worker."};
      channel.send(wire::encode(wire::Welcome{.refusal = busy}));
    } catch (const wire::Refused& refusal) {
      fmt::print(stderr, "outspan worker: refused a controller that {}\n", refusal.what());
    } catch (const wire::ConnectionLost&) {  // NOLINT(bugprone-empty-catch): a stranger is owed nothing
    }
  }

  void restart() const {
    for (const int descriptor : open_descriptors()) {
      if (descriptor > STDERR_FILENO)
        fcntl(descriptor, F_SETFD, descriptor == listener_.get() ? 0 : FD_CLOEXEC);
    }
    setenv(kListenerVariable, std::to_string(listener_.get()).c_str(), 1);
    execv(program_.c_str(), arguments_);
    fmt::print(stderr, "outspan worker: cannot restart {}: {}\n", program_.string(), system_reason());
    _exit(1);
  }

  FileDescriptor listener_;
  wire::Token token_;
  wire::WorkerLimits limits_;
  char* const* arguments_;
  std::filesystem::path program_ = std::filesystem::read_symlink("/proc/self/exe");
  std::atomic<int> callers_ = 0;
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
  Server(listener_for(address), token, limits, arguments).run();
}

}  // namespace outspan::worker

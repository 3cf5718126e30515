#pragma once
#include <future>
#include <thread>

#include "wire/lobby.hpp"
#include "wire/tcp.hpp"

namespace outspan::wire {

/// A lobby on a free port of loopback, with the thread that serves it.
struct OpenLobby : Lobby {
  explicit OpenLobby(Clock::duration patience = std::chrono::seconds(30))
      : Lobby(listen_on({"127.0.0.1", 0}), patience) {}
  ~OpenLobby() {
    stop();
    thread.join();
  }

  /// Gives the first channel that is admitted with this token.
  std::future<std::unique_ptr<Channel>> await(const Token& token) {
    const auto admitted = std::make_shared<std::promise<std::unique_ptr<Channel>>>();
    auto future = admitted->get_future();
    expect(token, [admitted](std::unique_ptr<Channel> channel) { admitted->set_value(std::move(channel)); });
    return future;
  }

  const Address address = local_address(descriptor());
  std::atomic<int> complaints = 0;
  std::thread thread{[this] { serve([this](const Refused&) { ++complaints; }); }};
};

inline Clock::time_point soon() { return Clock::now() + std::chrono::seconds(20); }

}  // namespace outspan::wire

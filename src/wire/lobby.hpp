#pragma once
#include <atomic>
#include <functional>
#include <list>
#include <map>

#include "wire/handshake.hpp"

namespace outspan::wire {

/// Keeps the callers of a listening socket until they have proved that they hold a token.
///
/// One thread serves them all, and waits for none. Each gets a few bytes and a few seconds. When the lobby is
/// full, the host with the most callers loses its oldest, so a newcomer always gets in.
class Lobby {
public:
  /// Takes a sealed channel, on the thread that serves. It must be quick, and must not use the lobby.
  using Admit = std::function<void(std::unique_ptr<Channel>)>;

  explicit Lobby(FileDescriptor listener, Clock::duration patience = std::chrono::seconds(5));

  /// Any thread may call these three. Once `forget` has returned, that token's `admit` is not in use.
  void expect(Token token, Admit admit);
  void forget(const Token& token);
  void stop();

  /// Returns after `stop`. `complain` hears of callers with another version or token, at most once a second.
  void serve(const std::function<void(const Refused&)>& complain = {});

  int descriptor() const { return listener_.get(); }

private:
  struct Caller {
    Caller(FileDescriptor socket, Clock::time_point leaves_at);

    std::string host;
    Clock::time_point deadline;
    std::unique_ptr<Channel> channel;
    Handshake handshake;
  };
  using Callers = std::list<Caller>;

  void let_in();
  /// Returns whether the caller is still to be waited for.
  bool hear(Caller& caller);
  void remove(Callers::iterator caller);

  FileDescriptor listener_;
  Clock::duration patience_;
  Callers callers_;  // oldest first
  std::map<std::string, std::size_t> callers_from_;

  std::mutex mutex_;
  std::vector<Token> tokens_;
  std::vector<Admit> admits_;  // of each token
  Doorbell doorbell_;
  std::atomic<bool> is_stopping_ = false;
};

}  // namespace outspan::wire

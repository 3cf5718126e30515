#include "wire/lobby.hpp"

#include <fcntl.h>
#include <sys/resource.h>

#include <thread>

#include "wire/tcp.hpp"

namespace outspan::wire {
namespace {

using namespace std::chrono_literals;

/// Between two turns of those who are waiting, so that a flood does not push them out unheard.
constexpr int kNewcomersAtATime = 4;

/// Most of the process's descriptors are left for its work.
std::size_t most_callers() {
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  return std::clamp<std::size_t>(descriptors.rlim_cur / 4, 16, 1024);
}

int milliseconds_until(Clock::time_point time) {
  return static_cast<int>(
      std::max(std::chrono::ceil<std::chrono::milliseconds>(time - Clock::now()), 0ms).count());
}

}  // namespace

Lobby::Caller::Caller(FileDescriptor socket, Clock::time_point leaves_at)
    : host(peer_host(socket.get())),
      deadline(leaves_at),
      channel(std::make_unique<Channel>(std::move(socket), kLongestGreeting)),
      handshake(*channel, Side::Worker) {}

Lobby::Lobby(FileDescriptor listener, Clock::duration patience)
    : listener_(std::move(listener)), patience_(patience) {
  fcntl(listener_.get(), F_SETFL, O_NONBLOCK);
}

void Lobby::expect(Token token, Admit admit) {
  const std::scoped_lock lock(mutex_);
  tokens_.push_back(std::move(token));
  admits_.push_back(std::move(admit));
}

void Lobby::forget(const Token& token) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(tokens_, token.digest, &Token::digest);
  if (found == tokens_.end()) return;
  admits_.erase(admits_.begin() + (found - tokens_.begin()));
  tokens_.erase(found);
}

void Lobby::stop() {
  is_stopping_ = true;
  doorbell_.ring();
}

void Lobby::serve(const std::function<void(const Refused&)>& complain) {
  auto quiet_until = Clock::now();
  while (!is_stopping_) {
    std::vector<pollfd> wanted{{listener_.get(), POLLIN, 0}, {doorbell_.descriptor(), POLLIN, 0}};
    for (const auto& caller : callers_) wanted.push_back(caller.channel->interest());
    poll(wanted.data(), wanted.size(), callers_.empty() ? -1 : milliseconds_until(callers_.front().deadline));
    const auto now = Clock::now();
    auto next = callers_.begin();
    for (const auto& polled : std::span(wanted).subspan(2)) {
      const auto caller = next++;
      try {
        if ((polled.revents == 0 || hear(*caller)) && now < caller->deadline) continue;
      } catch (const Refused& refusal) {
        if (complain && now >= quiet_until) complain(refusal), quiet_until = now + 1s;
      } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a stranger is owed nothing
      }
      remove(caller);
    }
    if (wanted.front().revents != 0) let_in();
  }
}

void Lobby::let_in() {
  for (int count = 0; count < kNewcomersAtATime; ++count) {
    auto socket = accept_from(listener_.get());
    // Without a descriptor to spare, the listener stays ready.
    if (!socket && count == 0) std::this_thread::sleep_for(10ms);
    if (!socket) return;
    ++callers_from_[callers_.emplace_back(std::move(socket), Clock::now() + patience_).host];
    if (callers_.size() > most_callers())
      remove(
          std::ranges::max_element(callers_, {}, [&](const Caller& one) { return callers_from_[one.host]; }));
  }
}

bool Lobby::hear(Caller& caller) {
  while (const auto message = caller.channel->receive()) {
    const std::scoped_lock lock(mutex_);
    if (tokens_.empty()) return false;
    if (const auto held = caller.handshake.hear(*message, tokens_)) {
      admits_[*held](std::move(caller.channel));
      return false;
    }
  }
  return true;
}

void Lobby::remove(Callers::iterator caller) {
  if (--callers_from_[caller->host] == 0) callers_from_.erase(caller->host);
  callers_.erase(caller);
}

}  // namespace outspan::wire

#include "window/sealed_calls.hpp"

#include <fmt/ranges.h>

#include "wire/local_socket.hpp"
#include "wire/tcp.hpp"

namespace outspan::window::sealed {
namespace {

constexpr std::chrono::seconds kAnswerTime{20};
/// A lobby that is flooded may drop a caller.
constexpr int kMostCalls = 3;

/// Nobody outside the context can tell it in advance, and take it.
std::string local_name(const Membership& membership, WorkerId worker) {
  const auto hash = wire::keyed_hash(membership.context_key, wire::Encoder()(worker).take());
  return fmt::format("outspan-{:02x}", fmt::join(std::span(hash).first(16), ""));
}

FileDescriptor connect(const Membership& membership, WorkerId worker, wire::Clock::time_point deadline) {
  if (membership.addresses.empty()) return wire::connect_locally(local_name(membership, worker));
  return wire::connect_to(wire::Address::parse(membership.addresses.at(raw(worker))), deadline);
}

}  // namespace

FileDescriptor local_listener(const Membership& membership) {
  return wire::listen_locally(local_name(membership, membership.self));
}

std::unique_ptr<wire::Channel> call(const Membership& membership, WorkerId worker) {
  const auto deadline = wire::Clock::now() + kAnswerTime;
  for (int calls = 1;; ++calls) {
    auto channel =
        std::make_unique<wire::Channel>(connect(membership, worker, deadline), wire::kLongestGreeting);
    try {
      shake_hands(*channel, wire::Side::Controller, token_of(membership), deadline);
      channel->limit_to(kLongestMessage);
      channel->send(wire::Encoder()(Introduction{membership.self, worker}).take());
      return channel;
    } catch (const wire::Refused&) {
      throw wire::ConnectionLost("the worker at that address does not serve this context");
    } catch (const wire::ConnectionLost&) {
      if (calls == kMostCalls || wire::Clock::now() > deadline) throw;
    }
  }
}

}  // namespace outspan::window::sealed

#pragma once
#include "window/messages.hpp"
#include "window/sealed_transport.hpp"

/// How the processes of a context reach each other.
namespace outspan::window::sealed {

inline constexpr std::uint32_t kLongestMessage = 2 * kMessageBytes;

/// The caller's first message. Only workers move data, so a controller calls in order to answer.
struct Introduction {
  WorkerId caller{}, called{};
};
void serialize(auto& archive, Introduction& message) { archive(message.caller, message.called); }

/// What every data connection proves that it holds, in place of the cluster's token.
inline wire::Token token_of(const Membership& membership) { return {membership.context_key}; }

/// Where a local worker is called. Throws WorkerError.
FileDescriptor local_listener(const Membership& membership);

/// Connects, shakes hands and introduces this process. Throws ConnectionLost or Interrupted.
std::unique_ptr<wire::Channel> call(const Membership& membership, WorkerId worker);

}  // namespace outspan::window::sealed

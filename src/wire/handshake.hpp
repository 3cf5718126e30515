#pragma once
#include "wire/token.hpp"

namespace outspan::wire {

/// Enough for any message of the handshake: all that a stranger can make a process hold.
inline constexpr std::uint32_t kLongestGreeting = 256;

enum class Side : std::uint8_t { Controller, Worker };

/// The peer is Outspan, but cannot be worked with. The text gives cause and cure, starting with a verb.
struct Refused : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Both sides prove that they hold the token, without sending it, and then the channel is sealed.
/// Throws Refused, ConnectionLost or Interrupted.
///
/// Each side sends its version and a fresh X25519 key. Proofs and session keys are hashes of the secret that
/// they then share, keyed by the token. The worker proves itself last, so a stranger gets nothing to guess
/// at.
void shake_hands(Channel& channel, Side side, const Token& token, Clock::time_point deadline,
                 std::string_view version = OUTSPAN_VERSION);

}  // namespace outspan::wire

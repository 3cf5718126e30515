#pragma once
#include "wire/token.hpp"

namespace outspan::wire {

/// Enough for any message of the handshake: all that a stranger can make a process hold.
inline constexpr std::uint32_t kLongestGreeting = 256;

/// A worker that calls another takes the controller's side.
enum class Side : std::uint8_t { Controller, Worker };

/// The peer is Outspan, but cannot be worked with. The text gives cause and cure, starting with a verb.
struct Refused : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Both sides prove that they hold a token, without sending it, and then the channel is sealed.
///
/// Each side sends its version and a fresh X25519 key. Proofs and session keys are hashes of the secret that
/// they then share, keyed by the token. The worker proves itself last, so a stranger gets nothing to guess
/// at.
class Handshake {
public:
  /// Sends the greeting.
  Handshake(Channel& channel, Side side, std::string_view version = OUTSPAN_VERSION);

  /// Takes the peer's next message. Once the channel is sealed, returns which of `tokens` the peer holds. A
  /// controller has only one, and a refusal names the first. Throws Refused or ConnectionLost.
  std::optional<std::size_t> hear(const Bytes& message, std::span<const Token> tokens);

private:
  void agree_on_keys(const Bytes& greeting);
  std::size_t check_proof(const Bytes& proof, std::span<const Token> tokens);

  Channel& channel_;
  Side side_;
  std::string version_;
  Key public_key_{}, secret_key_{};
  std::optional<SessionKeys> shared_;
};

/// Waits for a whole Handshake. Throws Refused, ConnectionLost or Interrupted.
void shake_hands(Channel& channel, Side side, const Token& token, Clock::time_point deadline,
                 std::string_view version = OUTSPAN_VERSION);

}  // namespace outspan::wire

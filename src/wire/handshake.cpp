#include "wire/handshake.hpp"

#include <fmt/format.h>
#include <sodium.h>

#include <algorithm>
#include <cctype>

namespace outspan::wire {
namespace {

constexpr std::string_view kMagic = "outspan ";

enum Purpose : std::uint8_t { kProof, kSession };

Key derive(const Token& token, const Key& shared, Purpose purpose) {
  Bytes input(shared.begin(), shared.end());
  input.push_back(purpose);
  return keyed_hash(token.digest, input);
}

/// Returns the peer's public key.
Key read_greeting(const Bytes& greeting, std::string_view version) {
  Key peer{};
  std::string text(greeting.size() > peer.size() ? greeting.begin() + peer.size() : greeting.end(),
                   greeting.end());
  if (!text.starts_with(kMagic)) throw ConnectionLost("it does not speak Outspan's protocol");
  std::erase_if(text, [](unsigned char letter) { return std::isprint(letter) == 0; });
  if (const auto theirs = text.substr(kMagic.size()); theirs != version) {
    throw Refused(fmt::format("runs Outspan {}, but this is {}. Install one version on all machines.", theirs,
                              version));
  }
  std::copy_n(greeting.begin(), peer.size(), peer.begin());
  return peer;
}

}  // namespace

/// The greeting's form must stay the same in every version.
Handshake::Handshake(Channel& channel, Side side, std::string_view version)
    : channel_(channel), side_(side), version_(version) {
  start_sodium();
  crypto_kx_keypair(public_key_.data(), secret_key_.data());
  Bytes greeting(public_key_.begin(), public_key_.end());
  for (const auto part : {kMagic, version}) greeting.insert(greeting.end(), part.begin(), part.end());
  channel_.send(greeting);
}

std::optional<std::size_t> Handshake::hear(const Bytes& message, std::span<const Token> tokens) {
  if (shared_) return check_proof(message, tokens);
  agree_on_keys(message);
  if (side_ == Side::Controller) channel_.send(derive(tokens.front(), shared_->outgoing, kProof));
  return std::nullopt;
}

void Handshake::agree_on_keys(const Bytes& greeting) {
  const auto peer = read_greeting(greeting, version_);
  const auto agree = side_ == Side::Worker ? crypto_kx_server_session_keys : crypto_kx_client_session_keys;
  SessionKeys keys;
  const int status =
      agree(keys.incoming.data(), keys.outgoing.data(), public_key_.data(), secret_key_.data(), peer.data());
  sodium_memzero(secret_key_.data(), secret_key_.size());
  if (status != 0) throw ConnectionLost("it sent an unusable key");
  shared_ = keys;
}

std::size_t Handshake::check_proof(const Bytes& proof, std::span<const Token> tokens) {
  const auto held = std::ranges::find_if(tokens, [&](const Token& token) {
    const auto expected = derive(token, shared_->incoming, kProof);
    return proof.size() == expected.size() && crypto_verify_32(proof.data(), expected.data()) == 0;
  });
  if (side_ == Side::Worker)
    channel_.send(held == tokens.end() ? Key{} : derive(*held, shared_->outgoing, kProof));
  if (held == tokens.end()) {
    throw Refused(fmt::format("does not share the token in {}. Give both sides the same token_file.",
                              tokens.front().file.string()));
  }
  channel_.seal({derive(*held, shared_->incoming, kSession), derive(*held, shared_->outgoing, kSession)});
  return static_cast<std::size_t>(held - tokens.begin());
}

void shake_hands(Channel& channel, Side side, const Token& token, Clock::time_point deadline,
                 std::string_view version) {
  Handshake handshake(channel, side, version);
  while (!handshake.hear(channel.receive(deadline), {&token, 1})) continue;
}

}  // namespace outspan::wire

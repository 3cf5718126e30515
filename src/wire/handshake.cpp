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
  Key key{};
  crypto_generichash(key.data(), key.size(), input.data(), input.size(), token.digest.data(),
                     token.digest.size());
  return key;
}

/// Returns the peer's public key. The greeting's form must stay the same in every version.
Key exchange_greetings(Channel& channel, const Key& own, std::string_view version,
                       Clock::time_point deadline) {
  Bytes greeting(own.begin(), own.end());
  for (const auto part : {kMagic, version}) greeting.insert(greeting.end(), part.begin(), part.end());
  channel.send(greeting);

  const auto answer = channel.receive(deadline);
  Key peer{};
  std::string text(answer.size() > peer.size() ? answer.begin() + peer.size() : answer.end(), answer.end());
  if (!text.starts_with(kMagic)) throw ConnectionLost("it does not speak Outspan's protocol");
  std::erase_if(text, [](unsigned char letter) { return std::isprint(letter) == 0; });
  if (const auto theirs = text.substr(kMagic.size()); theirs != version) {
    throw Refused(fmt::format("runs Outspan {}, but this is {}. Install one version on all machines.", theirs,
                              version));
  }
  std::copy_n(answer.begin(), peer.size(), peer.begin());
  return peer;
}

}  // namespace

void shake_hands(Channel& channel, Side side, const Token& token, Clock::time_point deadline,
                 std::string_view version) {
  Key own{}, secret{};
  crypto_kx_keypair(own.data(), secret.data());
  const auto peer = exchange_greetings(channel, own, version, deadline);
  SessionKeys shared;
  const auto agree = side == Side::Worker ? crypto_kx_server_session_keys : crypto_kx_client_session_keys;
  if (agree(shared.incoming.data(), shared.outgoing.data(), own.data(), secret.data(), peer.data()) != 0)
    throw ConnectionLost("it sent an unusable key");

  const auto proof = derive(token, shared.outgoing, kProof),
             expected = derive(token, shared.incoming, kProof);
  if (side == Side::Controller) channel.send(proof);
  const auto offered = channel.receive(deadline);
  const bool is_proven =
      offered.size() == expected.size() && crypto_verify_32(offered.data(), expected.data()) == 0;
  if (side == Side::Worker) channel.send(is_proven ? proof : Key{});
  if (!is_proven) {
    throw Refused(fmt::format("does not share the token in {}. Give both sides the same token_file.",
                              token.file.string()));
  }
  channel.seal({derive(token, shared.incoming, kSession), derive(token, shared.outgoing, kSession)});
}

}  // namespace outspan::wire

#include "wire/keys.hpp"

#include <sodium.h>

#include "base/error.hpp"

namespace outspan::wire {

void start_sodium() {
  if (sodium_init() < 0) throw InternalError("libsodium finds no source of randomness. Mount /dev/urandom.");
}

Key random_key() {
  start_sodium();
  Key key{};
  randombytes_buf(key.data(), key.size());
  return key;
}

Key keyed_hash(const Key& key, std::span<const std::uint8_t> input) {
  start_sodium();
  Key hash{};
  crypto_generichash(hash.data(), hash.size(), input.data(), input.size(), key.data(), key.size());
  return hash;
}

}  // namespace outspan::wire

#pragma once
#include <array>
#include <cstdint>
#include <span>

namespace outspan::wire {

using Key = std::array<std::uint8_t, 32>;

/// Must precede any other use of libsodium, and may be repeated. Throws InternalError.
void start_sodium();

Key random_key();
Key keyed_hash(const Key& key, std::span<const std::uint8_t> input);

}  // namespace outspan::wire

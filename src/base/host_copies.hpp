#pragma once
#include <optional>
#include <span>

#include "base/launch.hpp"

namespace outspan {

/// Repeats `pattern` over `target`, starting `phase` bytes into it.
void fill_with_pattern(std::span<std::byte> target, std::span<const std::byte> pattern, std::uint64_t phase);

constexpr bool has_equal_bytes(std::uint32_t word) { return word == (word & 0xff) * 0x01010101U; }

/// The word that every aligned four bytes hold where `pattern` is repeated from `origin` on, if there is one.
std::optional<std::uint32_t> repeated_word(const Bytes& pattern, std::uint64_t origin);

/// The same bytes, in parts small enough to share among threads.
std::vector<ByteRange> in_chunks(const std::vector<ByteRange>& ranges);
std::vector<Strip> in_chunks(const std::vector<Strip>& strips);

}  // namespace outspan

#pragma once
#include <span>

#include "base/launch.hpp"

namespace outspan {

/// Repeats `pattern` over `target`, starting `phase` bytes into it.
void fill_with_pattern(std::span<std::byte> target, std::span<const std::byte> pattern, std::uint64_t phase);

/// The same bytes, in ranges short enough to share among threads.
std::vector<ByteRange> in_chunks(const std::vector<ByteRange>& ranges);

}  // namespace outspan

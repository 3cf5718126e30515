#pragma once
#include <algorithm>
#include <cstdint>

namespace outspan {

/// What arrays may take of `all` bytes in so many processes together. `pool_bytes` of them are spoken for.
constexpr std::uint64_t host_budget(std::uint64_t all, std::uint64_t processes, std::uint64_t pool_bytes) {
  constexpr std::uint64_t kForEachProcess = 128 << 20;  // its code, its compiler and its buffers
  const auto most = all / 5 * 4;
  return std::max(most - std::min(most, processes * kForEachProcess + std::min(pool_bytes, all)), all / 6);
}

}  // namespace outspan

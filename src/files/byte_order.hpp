#pragma once
#include <cstdint>
#include <span>
#include <vector>

namespace outspan {

/// Where the big-endian numbers of an element are: `count` items of `bytes` each, from `offset` on.
struct Reversal {
  std::uint64_t offset = 0, bytes = 0, count = 1;
  std::vector<Reversal> parts;  ///< Those within each item. Without any, an item is one number.
};

inline constexpr std::uint64_t kWidestNumber = 8;

/// Makes the numbers native that lie wholly in `window`, which starts `position` bytes into an array whose
/// elements have `element_bytes` each.
void reverse_numbers(const std::vector<Reversal>& reversals, std::uint64_t element_bytes,
                     std::uint64_t position, std::span<std::byte> window);

}  // namespace outspan

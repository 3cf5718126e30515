#include "files/byte_order.hpp"

#include <algorithm>
#include <cstring>

#include "base/launch.hpp"

namespace outspan {
namespace {

std::uint16_t reversed(std::uint16_t number) { return __builtin_bswap16(number); }
std::uint32_t reversed(std::uint32_t number) { return __builtin_bswap32(number); }
std::uint64_t reversed(std::uint64_t number) { return __builtin_bswap64(number); }

template <class Number>
void reverse_each(std::byte* first, std::uint64_t count) {
  for (auto* place = first; count > 0; --count, place += sizeof(Number)) {
    Number number = 0;
    std::memcpy(&number, place, sizeof number);
    number = reversed(number);
    std::memcpy(place, &number, sizeof number);
  }
}

/// `start` is where the item that holds `items` starts, counted as `position` is.
void reverse_within(const Reversal& items, std::uint64_t start, std::uint64_t position,
                    std::span<std::byte> window) {
  start += items.offset;
  const auto limit = position + window.size();
  if (start >= limit) return;
  // The usual case needs no division.
  const bool is_inside = start >= position && start + items.count * items.bytes <= limit;
  const auto before = position - std::min(position, start);
  if (items.parts.empty()) {
    const auto first = is_inside ? 0 : divide_up(before, items.bytes);
    const auto end = is_inside ? items.count : std::min(items.count, (limit - start) / items.bytes);
    if (first >= end) return;
    const auto reverse = items.bytes == 2   ? reverse_each<std::uint16_t>
                         : items.bytes == 4 ? reverse_each<std::uint32_t>
                                            : reverse_each<std::uint64_t>;
    return reverse(&window[start + first * items.bytes - position], end - first);
  }
  for (auto i = is_inside ? 0 : before / items.bytes; i < items.count && start + i * items.bytes < limit;
       ++i) {
    for (const auto& part : items.parts) reverse_within(part, start + i * items.bytes, position, window);
  }
}

}  // namespace

void reverse_numbers(const std::vector<Reversal>& reversals, std::uint64_t element_bytes,
                     std::uint64_t position, std::span<std::byte> window) {
  if (reversals.empty()) return;
  const auto limit = position + window.size();
  if (const auto& only = reversals[0]; only.parts.empty() && only.count * only.bytes == element_bytes)
    return reverse_within({0, only.bytes, limit / only.bytes}, 0, position, window);
  for (auto start = position - position % element_bytes; start < limit; start += element_bytes) {
    for (const auto& items : reversals) reverse_within(items, start, position, window);
  }
}

}  // namespace outspan

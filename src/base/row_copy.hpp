#pragma once
#include <cstdint>
#include <cstring>
#include <type_traits>

namespace outspan {

/// A pitch may be zero, or negative in two's complement.
[[gnu::always_inline]] inline void copy_rows(void* to, std::uint64_t to_pitch, const void* from,
                                             std::uint64_t from_pitch, std::uint64_t width,
                                             std::uint64_t rows) {
  const auto copy = [=](auto bytes) {
    for (std::uint64_t row = 0; row < rows; ++row) {
      std::memcpy(static_cast<char*>(to) + static_cast<std::int64_t>(row * to_pitch),
                  static_cast<const char*>(from) + static_cast<std::int64_t>(row * from_pitch), bytes);
    }
  };
  // A copy of a constant width is one instruction, and not a call.
  switch (width) {
    case 1: return copy(std::integral_constant<std::size_t, 1>());
    case 2: return copy(std::integral_constant<std::size_t, 2>());
    case 4: return copy(std::integral_constant<std::size_t, 4>());
    case 8: return copy(std::integral_constant<std::size_t, 8>());
    case 16: return copy(std::integral_constant<std::size_t, 16>());
    default: return copy(width);
  }
}

}  // namespace outspan

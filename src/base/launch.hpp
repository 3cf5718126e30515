#pragma once
#include <array>
#include <cstdint>
#include <limits>
#include <vector>

#include "base/ids.hpp"
#include "base/region.hpp"

namespace outspan {

using Dim3 = std::array<std::uint32_t, 3>;
using Bytes = std::vector<std::uint8_t>;

constexpr std::uint64_t volume(const Dim3& size) { return std::uint64_t{size[0]} * size[1] * size[2]; }
constexpr std::uint64_t divide_up(std::uint64_t value, std::uint64_t unit) {
  return (value + unit - 1) / unit;
}
constexpr std::uint64_t round_up(std::uint64_t value, std::uint64_t unit) {
  return divide_up(value, unit) * unit;
}

/// Kernels see logical addresses, which are the same in every piece and on every device, so pointers
/// compare and subtract as they would in an unsplit launch. The high bits name the array.
inline constexpr unsigned kArrayAddressBits = 44;
inline constexpr std::uint64_t kLargestArray = std::uint64_t{1} << (kArrayAddressBits - 1);

/// Stands for the absence of a limit on bytes.
inline constexpr std::uint64_t kUnlimited = std::numeric_limits<std::uint64_t>::max();

/// Where one parameter lies among a launch's.
struct ParameterSlot {
  std::uint32_t offset = 0, bytes = 0;
};

/// The array behind one pointer parameter.
struct ArrayArgument {
  std::uint32_t parameter = 0;
  ArrayId array{};
  std::uint64_t base = 0;  ///< The logical address of the array's byte 0.
  ByteRange view;          ///< The bytes that the kernel may touch. The pointer is base + view.begin.
};

/// A kernel call in which everything is a number.
struct Launch {
  KernelId kernel{};
  Dim3 grid{1, 1, 1}, block{1, 1, 1};
  std::uint32_t dynamic_shared_bytes = 0;
  Bytes parameters;  ///< Laid out as the kernel declares them.
  std::vector<ArrayArgument> arrays;
};

/// Half-open.
struct Extent {
  std::uint64_t begin = 0, end = 0;
  constexpr std::uint64_t size() const { return end - begin; }
  bool operator==(const Extent&) const = default;
};

/// A box of blocks, times a span of trips of the kernel's outer loop.
struct Piece {
  static constexpr std::size_t kTripAxis = 3;
  /// Ends a span that runs until the loop itself ends.
  static constexpr std::uint64_t kEndless = std::numeric_limits<std::int64_t>::max();

  std::array<Extent, 4> axes;  ///< Blocks in x, y and z, then trips.

  static Piece whole(const Dim3& grid) {
    return {{{{0, grid[0]}, {0, grid[1]}, {0, grid[2]}, {0, kEndless}}}};
  }
  const Extent& trips() const { return axes[kTripAxis]; }
  bool operator==(const Piece&) const = default;
};

}  // namespace outspan

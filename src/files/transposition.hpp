#pragma once
#include <functional>
#include <span>

#include "files/dtype.hpp"

namespace outspan {

/// Reads an array that is stored in Fortran order into C order, a tile at a time. A tile is long both in the
/// store's order and in the result's, and fits the processor's cache.
class Transposition {
public:
  /// Fills a buffer with whole elements, from a position in bytes.
  using Read = std::function<void(std::uint64_t, std::span<std::byte>)>;

  /// No extent is 0.
  Transposition(const Shape& shape, std::uint64_t element_bytes, Read read);

  /// Where an element, counted in C order, is stored.
  std::uint64_t position_of(std::uint64_t element) const;
  /// Does share number `share` of `shares` of copying the elements [first, end) to `into`.
  void gather(std::uint64_t first, std::uint64_t end, std::byte* into, std::uint64_t share,
              std::uint64_t shares) const;

  struct Axis {
    std::uint64_t extent = 1;
    std::uint64_t stored = 0, result = 0, buffered = 0;  ///< Strides, in bytes.
  };

private:
  std::vector<Axis> axes_;
  std::uint64_t element_bytes_;
  Read read_;
};

}  // namespace outspan

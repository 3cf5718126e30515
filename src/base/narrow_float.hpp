#pragma once
#include <cstdint>

namespace outspan {

/// A floating-point format of 16 bits.
struct NarrowFloat {
  unsigned fraction_bits = 0;

  double decode(std::uint16_t bits) const;
  /// Rounds to nearest even. NaN becomes 0x7fff, as on a GPU.
  std::uint16_t encode(double number) const;
};

inline constexpr NarrowFloat kHalfFloat{10}, kBrainFloat{7};

}  // namespace outspan

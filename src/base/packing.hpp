#pragma once
#include "base/launch.hpp"

namespace outspan {

/// How a strip lies on a device: after each `pitch` from `origin` on, `gap` bytes have been left out. The
/// default leaves nothing out.
struct Packing {
  /// Gaps are multiples of the widest access, so that every row stays aligned.
  static constexpr std::uint64_t kUnit = 32;

  std::int64_t origin = 0;
  std::uint64_t pitch = 0, gap = 0;

  static constexpr Packing of(const Strip& shape) {
    return shape.rows == 1 ? Packing{}
                           : Packing{shape.begin, shape.pitch, (shape.pitch - shape.width) / kUnit * kUnit};
  }
  /// The bytes from the start of the packed shape to its end.
  static constexpr std::uint64_t bytes_of(const Strip& shape) {
    return (shape.rows - 1) * (shape.pitch - of(shape).gap) + shape.width;
  }

  constexpr bool is_plain() const { return gap == 0; }
  /// The bytes left out before `offset`, which lies in a row.
  constexpr std::uint64_t removed_before(std::uint64_t offset) const {
    return is_plain() ? 0 : (offset - origin) / pitch * gap;
  }
  /// Whether `bytes` from `offset` on lie in what is kept of one row.
  constexpr bool keeps(std::uint64_t offset, std::uint64_t bytes) const {
    return is_plain() || (offset - origin) % pitch + bytes <= pitch - gap;
  }
  /// The high half of its product with a distance from the origin is the row. That errs by less than 2^-20 of
  /// a row, and only upwards, so it is exact for all that is kept: see is_worth_packing.
  constexpr std::uint64_t reciprocal() const { return is_plain() ? 0 : kUnlimited / pitch + 1; }
};

/// Whether leaving out the gaps repays copying by rows and translating each address.
constexpr bool is_worth_packing(const Strip& shape) {
  constexpr std::uint64_t kLeastGap = 128;
  return shape.rows > 1 && shape.width < shape.pitch &&
         Packing::of(shape).gap >= std::max(kLeastGap, shape.pitch / 8);
}

}  // namespace outspan

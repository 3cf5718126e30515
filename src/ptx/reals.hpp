#pragma once
#include "ptx/lowering.hpp"

/// What the lowering of floating-point arithmetic and of conversions share.
namespace outspan::ptx {

/// One of the types f16, bf16, their pairs, f32 and f64.
struct RealType {
  Format format = Format::Plain;
  unsigned bits = 32;  ///< Of one element.
  unsigned count = 1;

  bool is_narrow() const { return format != Format::Plain; }
  std::uint64_t sign_bit() const { return std::uint64_t{1} << (bits - 1); }
  std::uint64_t infinity() const;
};

/// Refuses any other type.
RealType real_type(const Lowering& lowering, std::size_t from_last = 0);

/// The one that the instruction names, to a float or to an integer.
Rounding rounding_of(const Lowering& lowering);

Term relation(Term a, unsigned relations, Term b);
Term flushed(Term element, RealType type);
/// An element as a float or a double, which is exact.
Term widened(Term element, RealType type);
/// The way back. NaN becomes 0x7fff.
Term narrowed(Term value, RealType type, Rounding rounding = Rounding::Nearest);

}  // namespace outspan::ptx

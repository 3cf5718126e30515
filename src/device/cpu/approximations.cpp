// The coefficients are minimax fits, each rounded to a float before the later ones were fitted again.
#include "device/cpu/approximations.hpp"

#include <cmath>
#include <numbers>

namespace outspan::cpu {
namespace {

/// Adding it rounds a float below 2^22 to an integer, which is then in the sum's low bits.
constexpr double kRounder = 0x1.8p23;
constexpr unsigned kFractionBits = 23, kOne = 0x3f800000;

/// The constant term comes first.
Number polynomial(Number x, std::initializer_list<double> coefficients) {
  auto sum = x.like(*std::rbegin(coefficients));
  for (const auto* next = coefficients.end() - 1; next != coefficients.begin();)
    sum = sum.times_plus(x, *--next);
  return sum;
}

/// For |x| <= 1/2, within 3e-9. Terms are paired, so that fewer steps wait for one another.
Number small_power_of_two(Number x) {
  const auto square = x * x;
  auto sum = polynomial(x, {0.00133909704, 0.000153293106});
  sum = sum.times_plus(square, polynomial(x, {0.0555035956, 0.00961849932}));
  return sum.times_plus(square, polynomial(x, {0.693147182, 0.240226477})).times_plus(x, 1);
}

Number scaled_power_of_two(Number x) {
  auto& ir = x.ir();
  return by_registers(16, {x}, [&](const std::vector<Ir>& parts) {
    const Number part(ir, parts[0]);
    auto *all = ir.number(0xffff, 16), *usual_rounding = ir.number(4, 32);
    // What is left after the nearest integer; zero for infinity.
    const Number fraction(ir, ir.intrinsic("llvm.x86.avx512.mask.reduce.ps.512",
                                           {part, ir.number(8, 32), part, all, usual_rounding}));
    return ir.intrinsic("llvm.x86.avx512.mask.scalef.ps.512",
                        {small_power_of_two(fraction), part - fraction, part, all, usual_rounding});
  });
}

/// x = (n + rest) * pi with |rest| <= 1/2, and the sign bit is set for an odd n.
struct HalfTurns {
  Number rest, sign;
};

HalfTurns half_turns(Number x) {
  constexpr double kHigh = static_cast<float>(std::numbers::inv_pi), kLow = std::numbers::inv_pi - kHigh;
  const auto rounded = x.times_plus(kHigh, kRounder);
  const auto rest = x.times_plus(kLow, x.times_plus(kHigh, (rounded - kRounder) * -1));
  // Floats this large are more than a radian apart.
  return {(x.magnitude() > 0x1p23).select(x * 0, rest), rounded.as_integer() << 31};
}

Number with_flipped_sign(Number x, Number sign) { return (x.as_integer() ^ sign).as_float(); }

}  // namespace

Number power_of_two(Number x, bool flushes) {
  if (x.lanes() >= 16 && has_avx512()) {
    const auto power = scaled_power_of_two(x);
    return flushes ? (x < -126).select(x.like(0), power) : power;
  }
  const auto clamped = flushes ? x.at_most(128) : x.at_most(128).at_least(-151);
  const auto rounded = clamped + kRounder;
  const auto power = small_power_of_two(clamped - (rounded - kRounder));
  const auto exponent = rounded.as_integer() << kFractionBits;
  if (flushes) return (x >= -126).select((power.as_integer() + exponent).as_float(), x.at_least(0));
  // Scaling in two halves reaches the subnormal numbers.
  const auto half = rounded.as_integer() >> 1 << kFractionBits;
  return power * (half + kOne).as_float() * (exponent - half + kOne).as_float();
}

Number binary_logarithm(Number x) {
  constexpr unsigned kRootOfHalf = 0x3f3504f3;
  const auto is_tiny = x < 0x1p-126;
  const auto bits = is_tiny.select(x * 0x1p24, x).as_integer();
  const auto exponent = (bits - kRootOfHalf).apply(LLVMAShr, bits.like(kFractionBits));
  const auto excess = (bits - (exponent << kFractionBits)).as_float() - 1;
  const auto slope = polynomial(excess, {1.44269502, -0.721347392, 0.48090899, -0.360700518, 0.287952453,
                                         -0.239016145, 0.215492114, -0.206781119, 0.125804633});
  const auto result = excess.times_plus(slope, is_tiny.select(exponent - 24, exponent).to_float(32, true));
  const auto of_the_rest = x.equals(0).select(x.like(-INFINITY), x.like(NAN));
  return (x > 0).select((x < INFINITY).select(result, x), of_the_rest);
}

Number sine(Number x) {
  const auto [rest, sign] = half_turns(x);
  const auto result =
      rest * polynomial(rest * rest, {3.14159274, -5.16772032, 2.55025911, -0.599367023, 0.0796946436});
  return with_flipped_sign(result.at_most(1).at_least(-1), sign);
}

Number cosine(Number x) {
  const auto [rest, sign] = half_turns(x);
  return with_flipped_sign(polynomial(rest * rest, {1, -4.93479538, 4.05844784, -1.33206832, 0.220024213}),
                           sign);
}

Number hyperbolic_tangent(Number x) {
  const auto size = x.magnitude();
  const auto near_zero = size * polynomial(x * x, {1, -1.0 / 3, 2.0 / 15, -17.0 / 315});
  const auto elsewhere = x.like(1) - x.like(2) / (power_of_two(size * (2 * std::numbers::log2e), true) + 1);
  return with_flipped_sign((size < 0.25).select(near_zero, elsewhere), x.sign());
}

}  // namespace outspan::cpu

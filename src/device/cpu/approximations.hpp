#pragma once
#include "device/cpu/number.hpp"

/// A GPU's special functions of floats, within the errors that the PTX ISA allows. Each gives the same bits
/// on every processor, so that it does not matter which worker runs a piece.
namespace outspan::cpu {

Number power_of_two(Number x, bool flushes);
Number binary_logarithm(Number x);
Number sine(Number x);
Number cosine(Number x);
Number hyperbolic_tangent(Number x);

}  // namespace outspan::cpu

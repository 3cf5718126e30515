#pragma once
#include "device/cpu/number.hpp"

/// The integer operations that processors lack for vectors.
namespace outspan::cpu {

/// The upper half of the full product.
Number high_product(Number a, Number b, bool is_signed);

/// Division by zero gives all ones, and nothing traps.
Number divide(Number a, Number b, bool is_signed, bool wants_remainder);

}  // namespace outspan::cpu

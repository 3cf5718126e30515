#pragma once
#include <random>

#include "base/launch.hpp"

namespace outspan::testing {

/// A launch of `k(T* out, const T* in, const T* table, int n, int p, int w)`. No two threads write one
/// element, and every access is in bounds if `out` and `in` have `elements` elements and `table` has 256.
struct RandomKernel {
  explicit RandomKernel(unsigned seed);

  std::string source;
  Dim3 grid{1, 1, 1}, block{1, 1, 1};
  int n = 0, p = 0, w = 0;
  std::uint64_t element_bytes = 0, elements = 0;
  bool has_opaque_index = false;  ///< It may depend on data, or be more than the analysis follows.
};

/// Seeds from 0 on; OUTSPAN_TEST_SEEDS replaces the count.
unsigned seed_count(unsigned usual);

}  // namespace outspan::testing

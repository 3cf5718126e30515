#pragma once
#include <functional>
#include <random>

#include "base/launch.hpp"

namespace outspan::testing {

/// A kernel `k(T* out, const T* in, const T* table, const int* index, unsigned* totals, int n, int p, int
/// w)`, whose result does not depend on the order of its threads. Every access is in bounds if `out` and `in`
/// have kElements elements, `table` and `totals` have 256, and `index` is as `indices` makes it.
struct RandomKernel {
  static constexpr int kWidest = 200, kTallest = 60, kElements = 4 * kWidest * kTallest + 400;

  enum class Family : std::uint8_t { Map, Carried, Matrix, Unprovable };
  struct Sizes {
    int n = 0, p = 0, w = 0;  ///< n is a multiple of w.
    Dim3 grid{1, 1, 1};
  };

  explicit RandomKernel(unsigned seed);

  Sizes sizes(std::mt19937& random) const;
  /// Each is near its own place, and a quarter of kElements at most.
  static std::vector<int> indices(std::mt19937& random);

  Family family = Family::Map;
  std::string source;
  Dim3 block{1, 1, 1};
  std::uint64_t element_bytes = 0;
  bool has_opaque_index = false;  ///< It may depend on data, or be more than the analysis follows.
  /// How many threads each axis needs; 0 for any small number of blocks.
  std::function<std::array<int, 3>(const Sizes&)> threads;
};

/// Seeds from 0 on; OUTSPAN_TEST_SEEDS replaces the count.
unsigned seed_count(unsigned usual);
/// OUTSPAN_TEST_LAUNCHES replaces it.
unsigned launches_for_each_seed(unsigned usual);

}  // namespace outspan::testing

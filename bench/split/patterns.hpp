#pragma once
#include <functional>

#include "controller/arguments.hpp"

namespace outspan::bench {

/// An array of ints, given each element's index.
struct Contents {
  std::uint64_t count = 0;
  std::function<int(std::uint64_t)> element;
  bool is_read = true, is_written = false;  ///< All of it, by the kernel.
};

/// A kernel `k` that takes its arrays, the first of which is its result, and then its ints.
struct Pattern {
  std::string name, source;
  Geometry geometry;
  std::vector<Contents> arrays;
  std::vector<std::int64_t> scalars;
  bool has_reuse = false;  ///< Pieces that fit must then load some bytes more than once.
};

std::vector<Pattern> patterns();

}  // namespace outspan::bench

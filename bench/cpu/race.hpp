#pragma once
#include <chrono>

#include "side.hpp"

namespace outspan::bench {

struct Entrant {
  std::string name;
  Runtime* runtime;      ///< Null for the problem's native loop.
  unsigned threads = 0;  ///< For the C++ loop.
};

/// Returns each entrant's milliseconds for one run. They take turns at batches of runs until each has spent
/// `budget`, and the best batch counts. Throws unless the result of each one's first run, which is not timed,
/// agrees with the first entrant's.
std::vector<double> race(const Problem& problem, const std::vector<Entrant>& entrants,
                         std::chrono::duration<double> budget);

}  // namespace outspan::bench

#include "race.hpp"

#include <fmt/format.h>

#include <cmath>
#include <thread>

// Clang's tools do not find GCC's omp.h.
extern "C" void omp_set_num_threads(int threads);

namespace outspan::bench {
namespace {

using Milliseconds = std::chrono::duration<double, std::milli>;
constexpr Milliseconds kBatch{25}, kRest{10};
constexpr double kMostRunsInBatch = 10;

class NativeSide : public Side {
public:
  NativeSide(const Problem& problem, unsigned threads) : problem_(problem), threads_(threads) {}
  void run(int launches) override {
    omp_set_num_threads(static_cast<int>(threads_));
    for (int i = 0; i < launches; ++i) problem_.native();
  }
  Numbers result() override { return problem_.result().copy(); }

private:
  const Problem& problem_;
  unsigned threads_;
};

void compare(const Problem& problem, const std::string& who, const Numbers& actual, const Numbers& expected) {
  double largest = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) largest = std::max(largest, std::abs(expected[i]));
  std::size_t wrong = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    if (std::abs(actual[i] - expected[i]) <= problem.tolerance * largest) continue;
    if (++wrong > problem.outliers * expected.size())
      throw std::runtime_error(
          fmt::format("{} gives {} for element {}, not {}.", who, actual[i], i, expected[i]));
  }
}

}  // namespace

std::vector<double> race(const Problem& problem, const std::vector<Entrant>& entrants,
                         std::chrono::duration<double> budget) {
  std::vector<std::unique_ptr<Side>> sides;
  for (const auto& entrant : entrants)
    sides.push_back(entrant.runtime != nullptr ? entrant.runtime->load(problem)
                                               : std::make_unique<NativeSide>(problem, entrant.threads));
  for (const auto& side : sides) side->run(1);
  const auto expected = sides.front()->result();
  for (std::size_t i = 1; i < sides.size(); ++i)
    compare(problem, entrants[i].name, sides[i]->result(), expected);

  std::vector<double> best(sides.size(), INFINITY);
  std::vector<Milliseconds> spent(sides.size());
  while (std::ranges::min(spent) < budget) {
    for (std::size_t i = 0; i < sides.size(); ++i) {
      if (spent[i] >= budget) continue;
      const int runs =
          static_cast<int>(std::clamp(std::round(kBatch.count() / best[i]), 1.0, kMostRunsInBatch));
      std::this_thread::sleep_for(kRest);  // The last side's idle threads stop spinning.
      const auto start = std::chrono::steady_clock::now();
      sides[i]->run(runs);
      const Milliseconds time = std::chrono::steady_clock::now() - start;
      best[i] = std::min(best[i], time.count() / runs);
      spent[i] += time + kRest;
    }
  }
  return best;
}

}  // namespace outspan::bench

#include "ptx/liveness.hpp"

#include <algorithm>
#include <utility>

namespace outspan::ptx {

/// Follows each register back from its readers to its writers.
std::map<std::size_t, std::vector<Register>> live_across_calls(const std::vector<RegisterUse>& instructions) {
  std::vector<std::vector<std::size_t>> predecessors(instructions.size());
  std::map<Register, std::vector<std::size_t>> readers;
  for (std::size_t index = 0; index < instructions.size(); ++index) {
    for (const auto next : instructions[index].successors) predecessors[next].push_back(index);
    for (const auto source : instructions[index].reads) readers[source].push_back(index);
  }
  std::map<std::size_t, std::vector<Register>> result;
  std::vector<std::optional<Register>> last_visitor(instructions.size());
  for (auto& [live, pending] : readers) {
    while (!pending.empty()) {
      const auto& earlier = predecessors[pending.back()];
      pending.pop_back();
      for (const auto index : earlier) {
        const auto& overwrites = instructions[index].overwrites;
        if (std::exchange(last_visitor[index], live) == live || std::ranges::count(overwrites, live) > 0)
          continue;
        if (instructions[index].is_call) result[index].push_back(live);
        pending.push_back(index);
      }
    }
  }
  return result;
}

}  // namespace outspan::ptx

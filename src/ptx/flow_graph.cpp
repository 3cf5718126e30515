#include "ptx/flow_graph.hpp"

#include <algorithm>

namespace outspan::ptx {

FlowGraph::FlowGraph(const Program& program)
    : rank(program.blocks.size()),
      predecessors(program.blocks.size()),
      dominator(program.blocks.size(), kNoBlock),
      header(program.blocks.size(), kNoBlock),
      outer_header(program.blocks.size(), kNoBlock) {
  find_order(program);
  find_dominators();
  find_loops();
}

void FlowGraph::find_order(const Program& program) {
  IdVector<BlockId, bool> seen(program.blocks.size());
  std::vector<std::pair<BlockId, std::size_t>> path{{BlockId{}, 0}};
  seen[BlockId{}] = true;
  while (!path.empty()) {
    const auto block = path.back().first;
    const auto& successors = program.blocks[block].successors;
    if (path.back().second == successors.size()) {
      order.push_back(block);
      path.pop_back();
      continue;
    }
    const auto next = successors[path.back().second++];
    predecessors[next].push_back(block);
    if (!seen[next]) path.emplace_back(next, 0);
    seen[next] = true;
  }
  std::ranges::reverse(order);
  for (std::uint32_t i = 0; i < order.size(); ++i) rank[order[i]] = i;
}

/// Cooper, Harvey and Kennedy's iteration.
void FlowGraph::find_dominators() {
  dominator[BlockId{}] = BlockId{};
  for (bool changed = true; changed;) {
    changed = false;
    for (std::size_t i = 1; i < order.size(); ++i) {
      auto common = kNoBlock;
      for (auto other : predecessors[order[i]]) {
        if (dominator[other] == kNoBlock) continue;
        if (common == kNoBlock) common = other;
        while (common != other) {
          auto& deeper = rank[common] > rank[other] ? common : other;
          deeper = dominator[deeper];
        }
      }
      changed |= std::exchange(dominator[order[i]], common) != common;
    }
  }
}

void FlowGraph::find_loops() {
  // Inner headers have higher ranks, so they claim their blocks first.
  for (auto candidate = order.rbegin(); candidate != order.rend(); ++candidate) {
    std::vector<BlockId> pending;
    for (const auto from : predecessors[*candidate]) {
      if (is_back_edge(from, *candidate) && dominates(*candidate, from)) pending.push_back(from);
    }
    if (!pending.empty()) header[*candidate] = *candidate;
    while (!pending.empty()) {
      auto block = pending.back();
      pending.pop_back();
      if (header[block] == kNoBlock) {
        header[block] = *candidate;
      } else {
        for (block = header[block]; outer_header[block] != kNoBlock;) block = outer_header[block];
        if (block == *candidate) continue;
        outer_header[block] = *candidate;
      }
      pending.insert(pending.end(), predecessors[block].begin(), predecessors[block].end());
    }
  }
}

bool FlowGraph::dominates(BlockId candidate, BlockId block) const {
  while (rank[block] > rank[candidate]) block = dominator[block];
  return block == candidate;
}

bool FlowGraph::is_reducible(const Program& program) const {
  return std::ranges::all_of(order, [&](BlockId from) {
    return std::ranges::all_of(program.blocks[from].successors,
                               [&](BlockId to) { return !is_back_edge(from, to) || dominates(to, from); });
  });
}

bool FlowGraph::in_loop(BlockId block, BlockId loop_header) const {
  for (auto around = header[block]; around != kNoBlock; around = outer_header[around]) {
    if (around == loop_header) return true;
  }
  return false;
}

}  // namespace outspan::ptx

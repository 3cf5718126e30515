#include "ptx/flow_graph.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/error.hpp"
#include "ptx/limits.hpp"

namespace outspan::ptx {
namespace {

/// The part of the search's tree whose semidominators are known. A root is its own ancestor.
struct Forest {
  std::vector<std::size_t> ancestor, semidominator, lowest, path;

  explicit Forest(std::size_t size) : ancestor(size) {
    std::iota(ancestor.begin(), ancestor.end(), 0);
    semidominator = lowest = ancestor;
  }

  /// Of the nodes from this one up to below its root, the one with the earliest semidominator.
  std::size_t lowest_above(std::size_t node) {
    for (auto at = node; ancestor[ancestor[at]] != ancestor[at]; at = ancestor[at]) path.push_back(at);
    for (; !path.empty(); path.pop_back()) {
      const auto at = path.back(), above = std::exchange(ancestor[at], ancestor[ancestor[at]]);
      if (semidominator[lowest[above]] < semidominator[lowest[at]]) lowest[at] = lowest[above];
    }
    return lowest[node];
  }
};

}  // namespace

void refuse_deep_loops() {
  throw CompileError(
      fmt::format("The kernel nests loops more than {} deep. Join some of them.", kDeepestLoop));
}

FlowGraph::FlowGraph(const Program& program)
    : rank(program.blocks.size()),
      predecessors(program.blocks.size()),
      dominator(program.blocks.size(), kNoBlock),
      header(program.blocks.size(), kNoBlock),
      outer_header(program.blocks.size(), kNoBlock),
      dominated_(program.blocks.size()) {
  find_dominators(find_order(program));
  number_dominated();
  find_loops();
}

FlowGraph::Search FlowGraph::find_order(const Program& program) {
  Search search{{BlockId{}, BlockId{}}};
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
    if (seen[next]) continue;
    path.emplace_back(next, 0);
    search.emplace_back(next, block);
    seen[next] = true;
  }
  std::ranges::reverse(order);
  for (std::uint32_t i = 0; i < order.size(); ++i) rank[order[i]] = i;
  return search;
}

/// Lengauer and Tarjan's algorithm, which no graph makes quadratic. Blocks go by their place in the search.
void FlowGraph::find_dominators(const Search& search) {
  IdVector<BlockId, std::size_t> place(rank.size());
  for (std::size_t i = 0; i < search.size(); ++i) place[search[i].first] = i;
  Forest forest(search.size());
  std::vector<std::size_t> nearest(search.size());
  std::vector<std::vector<std::size_t>> waiting(search.size());
  for (auto i = search.size(); i-- > 1;) {
    auto& semi = forest.semidominator;
    for (const auto from : predecessors[search[i].first])
      semi[i] = std::min(semi[i], semi[forest.lowest_above(place[from])]);
    waiting[semi[i]].push_back(i);
    const auto parent = forest.ancestor[i] = place[search[i].second];
    for (const auto node : std::exchange(waiting[parent], {})) {
      const auto lowest = forest.lowest_above(node);
      nearest[node] = semi[lowest] < semi[node] ? lowest : parent;
    }
  }
  for (std::size_t i = 0; i < search.size(); ++i) {
    if (nearest[i] != forest.semidominator[i]) nearest[i] = nearest[nearest[i]];
    dominator[search[i].first] = search[nearest[i]].first;
  }
}

void FlowGraph::number_dominated() {
  IdVector<BlockId, std::uint32_t> count(rank.size(), 1);
  for (auto i = order.size(); i-- > 1;) count[dominator[order[i]]] += count[order[i]];
  // Each block's range grows as its children take their parts of it.
  dominated_[BlockId{}] = {0, 1};
  for (std::size_t i = 1; i < order.size(); ++i) {
    auto& next = dominated_[dominator[order[i]]].end;
    dominated_[order[i]] = {next, next + 1};
    next += count[order[i]];
  }
}

void FlowGraph::find_loops() {
  IdVector<BlockId, std::size_t> nested(rank.size(),
                                        1);  // For a header: the depth of its loop and those inside.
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
        nested[*candidate] = std::max(nested[*candidate], nested[block] + 1);
        if (nested[*candidate] > kDeepestLoop) refuse_deep_loops();
      }
      pending.insert(pending.end(), predecessors[block].begin(), predecessors[block].end());
    }
  }
}

bool FlowGraph::dominates(BlockId candidate, BlockId block) const {
  const auto place = dominated_[block].begin;
  return dominated_[candidate].begin <= place && place < dominated_[candidate].end;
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

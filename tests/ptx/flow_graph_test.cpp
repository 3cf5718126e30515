#include "ptx/flow_graph.hpp"

#include <gtest/gtest.h>

#include <random>

#include "ptx/passes.hpp"

namespace outspan::ptx {
namespace {

/// No edge leads to the entry, as in a lowered kernel.
Draft random_graph(unsigned seed) {
  std::mt19937 random(seed);
  Draft draft;
  const auto size = 2 + seed % 24;
  for (unsigned i = 0; i < size; ++i) draft.add_block();
  for (const auto id : draft.program.blocks.ids()) {
    draft.append({.op = Op::Fence, .block = id});
    for (auto edges = random() % 8 == 0 ? 1 : 2; edges > 0; --edges)
      draft.program.blocks[id].successors.push_back(static_cast<BlockId>(1 + random() % (size - 1)));
  }
  return draft;
}

IdVector<BlockId, bool> reached_without(const Program& program, BlockId barred) {
  IdVector<BlockId, bool> reached(program.blocks.size());
  for (std::vector pending{BlockId{}}; !pending.empty();) {
    const auto block = pending.back();
    pending.pop_back();
    if (block == barred || reached[block]) continue;
    reached[block] = true;
    for (const auto next : program.blocks[block].successors) pending.push_back(next);
  }
  return reached;
}

TEST(FlowGraph, BlockDominatesWhatCannotBeReachedWithoutIt) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    const auto program = random_graph(seed).program;
    const FlowGraph graph(program);
    for (const auto barred : graph.order) {
      const auto reached = reached_without(program, barred);
      for (const auto block : graph.order) ASSERT_EQ(graph.dominates(barred, block), !reached[block]) << seed;
    }
  }
}

TEST(FlowGraph, AnyGraphBecomesLoopsWithOneEntry) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    auto draft = random_graph(seed);
    structure(draft);
    ASSERT_TRUE(FlowGraph(draft.program).is_reducible(draft.program)) << seed;
  }
}

}  // namespace
}  // namespace outspan::ptx

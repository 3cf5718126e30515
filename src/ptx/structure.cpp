#include <algorithm>
#include <span>
#include <utility>

#include "ptx/flow_graph.hpp"
#include "ptx/limits.hpp"
#include "ptx/passes.hpp"

namespace outspan::ptx {
namespace {

void redirect(Draft& draft, BlockId from, BlockId old_target, BlockId new_target) {
  std::ranges::replace(draft.program.blocks[from].successors, old_target, new_target);
}

BlockId block_leading_to(Draft& draft, BlockId target) {
  const auto block = draft.add_block();
  draft.program.blocks[block].successors = {target};
  return block;
}

/// Sends every edge into `entries` through one new header, which a register tells where to go on.
void join_entries(Draft& draft, const FlowGraph& graph, const std::vector<BlockId>& entries) {
  const auto selector = draft.add_register(32);
  const auto header = draft.add_block();
  auto test = header;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    for (const auto from : graph.predecessors[entries[i]]) {
      const auto edge = block_leading_to(draft, header);
      draft.contents[edge][selector] = draft.constant(i, 32);
      redirect(draft, from, entries[i], edge);
    }
    if (i + 1 == entries.size()) {
      draft.program.blocks[test].successors = {entries[i]};
      break;
    }
    const auto chosen = draft.append({.op = Op::Equal,
                                      .bits = 1,
                                      .operands = {draft.read(test, selector), draft.constant(i, 32)},
                                      .block = test});
    const auto next = draft.add_block();
    draft.program.blocks[test].condition = chosen;
    draft.program.blocks[test].successors = {entries[i], next};
    test = next;
  }
}

/// Gives each cycle with several entries a single one, but leaves the cycles inside it for the next round.
class CycleMender {
public:
  CycleMender(Draft& draft, const FlowGraph& graph)
      : draft_(draft), graph_(graph), set_of_(graph.rank.size()) {}

  /// `blocks` are in reverse post-order, and form one set.
  void mend(std::span<const BlockId> blocks, std::size_t depth = 0) {
    if (depth > kDeepestLoop) refuse_deep_loops();
    const auto within = set_of_[blocks.front()];
    for (const auto start : blocks) {
      if (set_of_[start] != within) continue;
      const auto cycle = take_cycle(start);
      std::vector<BlockId> entries;
      std::ranges::copy_if(cycle, std::back_inserter(entries), [&](BlockId block) {
        return std::ranges::any_of(graph_.predecessors[block],
                                   [&](BlockId from) { return set_of_[from] != set_of_[block]; });
      });
      if (entries.size() > 1) {
        join_entries(draft_, graph_, entries);
      } else if (cycle.size() > 1) {
        set_of_[start] = ++sets_;
        mend(std::span(cycle).subspan(1), depth + 1);
      }
    }
  }

private:
  /// As in Kosaraju's algorithm, what reaches the earliest block of a set lies on a cycle with it.
  std::vector<BlockId> take_cycle(BlockId start) {
    const auto within = std::exchange(set_of_[start], ++sets_);
    std::vector cycle{start};
    for (std::size_t i = 0; i < cycle.size(); ++i) {
      for (const auto from : graph_.predecessors[cycle[i]]) {
        if (set_of_[from] != within) continue;
        set_of_[from] = sets_;
        cycle.push_back(from);
      }
    }
    std::ranges::sort(cycle, {}, [&](BlockId block) { return graph_.rank[block]; });
    return cycle;
  }

  Draft& draft_;
  const FlowGraph& graph_;
  IdVector<BlockId, std::size_t> set_of_;
  std::size_t sets_ = 0;
};

void make_reducible(Draft& draft) {
  for (std::size_t round = 0; round <= kDeepestLoop; ++round) {
    const FlowGraph graph(draft.program);
    if (graph.is_reducible(draft.program)) return;
    CycleMender(draft, graph).mend(graph.order);
  }
  refuse_deep_loops();
}

/// Removes blocks that only jump, so that a loop's test is in its latch and not just before it.
void skip_empty_blocks(Draft& draft) {
  auto& blocks = draft.program.blocks;
  const auto only_jumps = [&](BlockId id) {
    return blocks[id].successors.size() == 1 && blocks[id].body.empty() && draft.contents[id].empty();
  };
  for (auto& block : blocks) {
    for (auto& target : block.successors) {
      for (int hops = 0; hops < 8 && only_jumps(target); ++hops) target = blocks[target].successors[0];
    }
    if (block.successors.size() == 2 && block.successors[0] == block.successors[1]) {
      block.successors.pop_back();
      block.condition = kNoValue;
    }
  }
}

void add_preheaders_and_latches(Draft& draft) {
  const FlowGraph graph(draft.program);
  for (const auto header : graph.order) {
    if (graph.header[header] != header) continue;
    const auto& edges = graph.predecessors[header];
    const auto is_back = [&](BlockId from) { return graph.is_back_edge(from, header); };
    const bool has_latch = std::ranges::count_if(edges, is_back) == 1 &&
                           graph.header[*std::ranges::find_if(edges, is_back)] == header;
    const auto preheader = block_leading_to(draft, header);
    const auto latch = has_latch ? header : block_leading_to(draft, header);
    for (const auto from : edges) redirect(draft, from, header, is_back(from) ? latch : preheader);
  }
}

void add_exit_blocks(Draft& draft) {
  const FlowGraph graph(draft.program);
  for (const auto from : graph.order) {
    if (graph.header[from] == kNoBlock) continue;
    for (const auto to : std::vector(draft.program.blocks[from].successors)) {
      if (!graph.in_loop(to, graph.header[from])) redirect(draft, from, to, block_leading_to(draft, to));
    }
  }
}

/// Numbers the blocks in pre-order of the tree of scopes.
class Arrangement {
public:
  explicit Arrangement(Draft& draft)
      : draft_(draft),
        graph_(draft.program),
        children_(draft.program.blocks.size()),
        new_ids_(draft.program.blocks.size(), kNoBlock) {
    for (const auto block : graph_.order) {
      if (block != BlockId{}) children_[scope_parent(block)].push_back(block);
    }
    place_all();
    reconnect();
  }

  BlockId new_id(BlockId old_id) const { return new_ids_[old_id]; }

private:
  BlockId scope_parent(BlockId block) const {
    auto parent = graph_.dominator[block];
    for (auto loop = graph_.header[parent]; loop != kNoBlock && !graph_.in_loop(block, loop);) {
      parent = loop;
      loop = graph_.outer_header[loop];
    }
    return parent;
  }

  void place_all() {
    for (std::vector<std::pair<BlockId, BlockId>> pending{{BlockId{}, kNoBlock}}; !pending.empty();) {
      const auto [old_id, parent] = pending.back();
      pending.pop_back();
      const auto id = new_ids_[old_id] = blocks_.add(std::move(draft_.program.blocks[old_id]));
      contents_.push_back(std::move(draft_.contents[old_id]));
      blocks_[id].parent = parent;
      blocks_[id].scope_end = successor(id);
      const auto header = graph_.header[old_id];
      if (header == old_id) {
        const auto outer = graph_.outer_header[header];
        blocks_[id].loop = draft_.program.loops.add(
            {.header = id, .parent = outer == kNoBlock ? kNoLoop : blocks_[new_ids_[outer]].loop});
      } else if (header != kNoBlock) {
        blocks_[id].loop = blocks_[new_ids_[header]].loop;
      }
      auto& children = children_[old_id];
      std::ranges::stable_partition(
          children, [this, around = old_id](BlockId child) { return graph_.in_loop(child, around); });
      for (auto child = children.rbegin(); child != children.rend(); ++child)
        pending.emplace_back(*child, id);
    }
  }

  void reconnect() {
    for (auto index = blocks_.size(); index-- > 1;) {
      const auto& block = blocks_[static_cast<BlockId>(index)];
      blocks_[block.parent].scope_end = std::max(blocks_[block.parent].scope_end, block.scope_end);
    }
    for (const auto id : blocks_.ids()) {
      for (auto& target : blocks_[id].successors) {
        target = new_ids_[target];
        blocks_[target].predecessors.push_back(id);
      }
    }
    for (auto& loop : draft_.program.loops) {
      loop.preheader = blocks_[loop.header].predecessors.at(0);
      loop.latch = blocks_[loop.header].predecessors.at(1);
    }
    for (auto& value : draft_.program.values) {
      if (value.block != kNoBlock) value.block = new_ids_[value.block];
    }
    draft_.program.blocks = std::move(blocks_);
    draft_.contents = std::move(contents_);
  }

  Draft& draft_;
  FlowGraph graph_;
  IdVector<BlockId, std::vector<BlockId>> children_;
  IdVector<BlockId, BlockId> new_ids_;
  IdVector<BlockId, Block> blocks_;
  IdVector<BlockId, std::map<Register, ValueId>> contents_;
};

}  // namespace

void structure(Draft& draft) {
  skip_empty_blocks(draft);
  make_reducible(draft);
  add_preheaders_and_latches(draft);
  add_exit_blocks(draft);
  const Arrangement arranged(draft);
}

void rearrange(Program& program) {
  IdVector<BlockId, std::vector<BlockId>> old_predecessors;
  for (auto& block : program.blocks) old_predecessors.push_back(std::exchange(block.predecessors, {}));
  program.loops.clear();
  Draft draft{std::move(program)};
  draft.contents.resize(old_predecessors.size());
  const Arrangement arranged(draft);
  program = std::move(draft.program);
  for (const auto old_id : old_predecessors.ids()) {
    auto& before = old_predecessors[old_id];
    for (auto& from : before) from = arranged.new_id(from);
    const auto& block = program.blocks[arranged.new_id(old_id)];
    for (const auto phi : before.empty() ? std::vector<ValueId>() : block.phis) {
      std::vector<ValueId> operands;
      for (const auto from : block.predecessors)
        operands.push_back(program[phi].operands.at(std::ranges::find(before, from) - before.begin()));
      program.values[phi].operands = std::move(operands);
    }
  }
}

}  // namespace outspan::ptx

#pragma once
#include "ptx/program.hpp"

namespace outspan::ptx {

/// Facts about the blocks that the entry reaches, taken from their `successors` alone.
/// Throws CompileError if loops are nested too deeply.
struct FlowGraph {
  explicit FlowGraph(const Program& program);

  bool is_back_edge(BlockId from, BlockId to) const { return rank[to] <= rank[from]; }
  bool dominates(BlockId dominator, BlockId block) const;
  bool is_reducible(const Program& program) const;
  /// For a reducible graph: whether `block` is in the loop that starts at `header`.
  bool in_loop(BlockId block, BlockId header) const;

  std::vector<BlockId> order;  ///< Reverse post-order.
  IdVector<BlockId, std::uint32_t> rank;
  IdVector<BlockId, std::vector<BlockId>> predecessors;
  IdVector<BlockId, BlockId> dominator;
  IdVector<BlockId, BlockId> header;        ///< Of the innermost loop, in a reducible graph.
  IdVector<BlockId, BlockId> outer_header;  ///< For a header: that of the loop around its own.

private:
  /// The blocks as a depth-first search meets them, each with the one that it came from.
  using Search = std::vector<std::pair<BlockId, BlockId>>;

  Search find_order(const Program& program);
  void find_dominators(const Search& search);
  void number_dominated();
  void find_loops();

  /// A block dominates those whose `begin` lies in its own [begin, end).
  struct Dominated {
    std::uint32_t begin = 0, end = 0;
  };
  IdVector<BlockId, Dominated> dominated_;
};

[[noreturn]] void refuse_deep_loops();

}  // namespace outspan::ptx

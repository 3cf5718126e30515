#include <algorithm>

#include "ptx/passes.hpp"

namespace outspan::ptx {
namespace {

/// For each register, the blocks that write it, in order.
std::vector<std::vector<BlockId>> find_writers(const Draft& draft) {
  std::vector<std::vector<BlockId>> writers(draft.register_count);
  for (const auto block : draft.contents.ids()) {
    for (const auto& [target, id] : draft.contents[block]) {
      const auto& value = draft.program[id];
      if (value.op != Op::Phi || value.block != block || value.immediate != target.number)
        writers[target.number].push_back(block);
    }
  }
  return writers;
}

/// The outermost block at whose end a register holds what it does at the end of `id`. Going straight there
/// saves a phi in each block between them, for each register that merely lives through it.
BlockId origin_of_contents(const Program& program, BlockId id, const std::vector<BlockId>& writers) {
  const auto later = std::ranges::upper_bound(writers, id);
  const auto last = later == writers.begin() ? BlockId{} : *std::prev(later);
  const auto next = later == writers.end() ? kNoBlock : *later;
  for (; id != last; id = program.blocks[id].parent) {
    const auto parent = program.blocks[id].parent;
    const auto loop_of = [&](BlockId header) { return program.loops[program.blocks[header].loop]; };
    const bool is_carried = program.is_header(id) && next <= loop_of(id).latch;
    const bool leaves_loop = last == parent && program.is_header(parent) && !loop_of(parent).contains(id);
    if (last > parent || is_carried || leaves_loop) break;
  }
  return id;
}

}  // namespace

/// Every read of a register at the top of a block is a phi already. Giving it its operands reads the
/// register at the end of each predecessor, which may add phis there. `simplify` removes the needless ones.
Program resolve_registers(Draft draft) {
  auto& program = draft.program;
  const auto writers = find_writers(draft);
  for (ValueId id{}; id != program.values.end_id(); id = successor(id)) {
    if (program[id].op != Op::Phi || program[id].block == kNoBlock) continue;
    const Register source{static_cast<std::uint32_t>(program[id].immediate), program[id].bits};
    std::vector<ValueId> operands;
    for (const auto from : program.blocks[program[id].block].predecessors)
      operands.push_back(draft.read(origin_of_contents(program, from, writers[source.number]), source));
    // A register that nothing has written reads as zero.
    if (operands.empty()) operands.push_back(draft.constant(0, source.bits));
    program.values[id].operands = std::move(operands);
  }
  return std::move(program);
}

}  // namespace outspan::ptx

#include "device/cpu/shared_homes.hpp"

#include "device/cpu/windows.hpp"

namespace outspan::cpu {

using namespace ptx;

namespace {

/// A place in the order of emission: a block, and a value in it or, with kNoValue, its end.
using Moment = std::pair<BlockId, ValueId>;

IdVector<ValueId, Moment> last_reads(const Program& program) {
  IdVector<ValueId, Moment> last(program.values.size());
  const auto read = [&](ValueId id, Moment moment) { last[id] = std::max(last[id], moment); };
  for (const auto id : program.values.ids()) {
    const auto& value = program[id];
    const Moment own{value.block, value.op == Op::Store ? kNoValue : id};  // It may wait for its Record.
    for (std::size_t i = 0; i < value.operands.size(); ++i)
      read(value.operands[i],
           value.op == Op::Phi ? Moment{program.blocks[value.block].predecessors[i], kNoValue} : own);
    if (accesses_memory(value.op)) read(Indexing::of(program, program.sites[value.site()]).index, own);
  }
  for (const auto id : program.blocks.ids()) {
    if (program.blocks[id].condition != kNoValue) read(program.blocks[id].condition, {id, kNoValue});
  }
  return last;
}

}  // namespace

IdVector<ValueId, ValueId> find_home_owners(const Program& program, const Shapes& shapes) {
  IdVector<ValueId, ValueId> owners;
  for (const auto id : program.values.ids()) owners.push_back(id);
  const auto last = last_reads(program);
  for (const auto loop : program.loops.ids()) {
    for (const auto phi : program.blocks[program.loops[loop].header].phis) {
      const auto next = program[phi].operands[1];
      const auto& value = program[next];
      if (is_pure(value.op) && !shapes[next].is_strided() && !shapes[next].is_invariant &&
          owners[next] == next && !is_leaf(value.op) && program.blocks[value.block].loop == loop &&
          last[phi] <= Moment{value.block, next})
        owners[next] = phi;
    }
  }
  return owners;
}

}  // namespace outspan::cpu

#include "ptx/passes.hpp"

namespace outspan::ptx {

/// Every read of a register at the top of a block is a phi already. Giving it its operands reads the
/// register at the end of each predecessor, which may add phis there. `simplify` removes the needless ones.
Program resolve_registers(Draft draft) {
  auto& program = draft.program;
  for (ValueId id{}; id != program.values.end_id(); id = successor(id)) {
    if (program[id].op != Op::Phi || program[id].block == kNoBlock) continue;
    const Register source{static_cast<std::uint32_t>(program[id].immediate), program[id].bits};
    std::vector<ValueId> operands;
    for (const auto from : program.blocks[program[id].block].predecessors)
      operands.push_back(draft.read(from, source));
    // A register that nothing has written reads as zero.
    if (operands.empty()) operands.push_back(draft.constant(0, source.bits));
    program.values[id].operands = std::move(operands);
    program.values[id].immediate = 0;
  }
  return std::move(program);
}

}  // namespace outspan::ptx

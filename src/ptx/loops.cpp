#include "ptx/loops.hpp"

#include <algorithm>
#include <set>

namespace outspan::ptx {

bool is_invariant(const Program& program, ValueId id, const Loop& loop) {
  std::set<ValueId> seen;
  for (std::vector pending{id}; !pending.empty();) {
    const auto& value = program[pending.back()];
    const bool is_new = seen.insert(pending.back()).second;
    pending.pop_back();
    if (!is_new || !loop.contains(value.block)) continue;
    if (!is_pure(value.op)) return false;
    pending.insert(pending.end(), value.operands.begin(), value.operands.end());
  }
  return true;
}

std::optional<std::vector<StepTerm>> step_of(const Program& program, ValueId phi, const Loop& loop) {
  std::vector<StepTerm> terms;
  for (auto id = program[phi].operands[1]; id != phi;) {
    const auto& value = program[id];
    if (!loop.contains(value.block) || value.bits < program[phi].bits) return std::nullopt;
    const bool is_sum = value.op == Op::Add || value.op == Op::Sub;
    if (value.op == Op::SignExtend || value.op == Op::ZeroExtend || value.op == Op::Truncate) {
      id = value.operands[0];
    } else if (is_sum && is_invariant(program, value.operands[1], loop)) {
      terms.push_back({value.operands[1], value.op == Op::Sub});
      id = value.operands[0];
    } else if (value.op == Op::Add && is_invariant(program, value.operands[0], loop)) {
      terms.push_back({value.operands[0], false});
      id = value.operands[1];
    } else {
      return std::nullopt;
    }
  }
  return terms;
}

std::vector<LoopExit> exits_of(const Program& program, const Loop& loop) {
  std::vector<LoopExit> exits;
  for (const auto id : loop.blocks()) {
    const auto& successors = program.blocks[id].successors;
    for (std::size_t i = 0; i < successors.size(); ++i) {
      if (!loop.contains(successors[i])) exits.push_back({id, i == 1});
    }
  }
  return exits;
}

std::uint32_t line_of(const Program& program, const Loop& loop) {
  const auto exits = exits_of(program, loop);
  if (!exits.empty()) return program[program.blocks[exits.back().from].condition].line;
  const auto& body = program.blocks[loop.header].body;
  return body.empty() ? 0 : program[body.front()].line;
}

bool is_grid_stride(const Program& program, const Loop& loop) {
  std::vector<ValueId> steps;
  for (const auto phi : program.blocks[loop.header].phis) {
    for (const auto& term : step_of(program, phi, loop).value_or(std::vector<StepTerm>{}))
      steps.push_back(term.value);
  }
  const auto inputs = program.inputs_of(std::move(steps));
  return std::ranges::any_of(program.values.ids(), [&](ValueId id) {
    const auto which = static_cast<Special>(program[id].immediate);
    return inputs[id] && program[id].op == Op::Special && which >= Special::GridSizeX &&
           which <= Special::GridSizeZ;
  });
}

bool is_waiting(const Program& program, const Loop& loop) {
  // An exit may hang on a flag that a branch sets, so every condition in the loop counts.
  std::vector<ValueId> conditions;
  for (const auto id : loop.blocks()) {
    if (program.blocks[id].condition != kNoValue) conditions.push_back(program.blocks[id].condition);
  }
  const auto inputs = program.inputs_of(std::move(conditions));
  return std::ranges::any_of(program.sites, [&](const Site& site) {
    const auto& access = program[site.value];
    if (!inputs[site.value] || !loop.contains(access.block)) return false;
    if (!site.is_atomic()) return site.is_volatile;
    // A ticket or a retried compare-and-swap gets on without help; a repeated, identical attempt does not.
    const bool draws_ticket = site.atomic == AtomicOp::Add && program.constant(access.operands[1]) != 0;
    return !draws_ticket &&
           std::ranges::all_of(access.operands, [&](ValueId id) { return is_invariant(program, id, loop); });
  });
}

bool is_retried_update(const Program& program, const Site& site) {
  const auto id = program.blocks[program[site.value].block].loop;
  if (site.atomic != AtomicOp::CompareSwap || id == kNoLoop || is_waiting(program, program.loops[id]))
    return false;
  const auto& loop = program.loops[id];
  return std::ranges::none_of(program.values.ids(), [&](ValueId own) {
    const auto& value = program[own];
    if (loop.contains(value.block)) return own != site.value && has_effect(value.op);
    return std::ranges::any_of(value.operands,
                               [&](ValueId from) { return loop.contains(program[from].block); });
  });
}

}  // namespace outspan::ptx

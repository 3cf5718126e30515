#include "ptx/program.hpp"

#include <algorithm>

#include "ptx/passes.hpp"

namespace outspan::ptx {

bool Program::gathers_parent(BlockId id) const {
  const auto parent = blocks[id].parent;
  return std::ranges::all_of(id_range(parent, id), [&](BlockId from) {
    const auto& targets = blocks[from].successors;
    return !targets.empty() &&
           std::ranges::all_of(targets, [&](BlockId to) { return parent <= to && to <= id; });
  });
}

bool Program::uses(Op op) const {
  return std::ranges::any_of(values, [op](const Value& value) { return value.op == op; });
}

std::uint64_t Program::size_of(Space space, std::uint64_t dynamic_shared_bytes) const {
  if (space == Space::Shared) return shared_bytes + dynamic_shared_bytes;
  if (space == Space::Local) return local_bytes;
  return space == Space::Constant ? constants.size() : parameter_bytes;
}

IdVector<ValueId, bool> Program::used_values() const {
  IdVector<ValueId, bool> used(values.size());
  for (const auto& value : values) {
    for (const auto operand : value.operands) used[operand] = true;
  }
  for (const auto& block : blocks) {
    if (block.condition != kNoValue) used[block.condition] = true;
  }
  return used;
}

IdVector<ValueId, bool> Program::inputs_of(std::vector<ValueId> roots) const {
  IdVector<ValueId, bool> reached(values.size());
  while (!roots.empty()) {
    const auto id = roots.back();
    roots.pop_back();
    if (reached[id]) continue;
    reached[id] = true;
    if (accesses_memory(values[id].op)) continue;
    roots.insert(roots.end(), values[id].operands.begin(), values[id].operands.end());
  }
  return reached;
}

Program build_program(const Module& module, const std::string& entry, const std::vector<bool>& is_pointer) {
  Draft draft = lower(module, entry);
  structure(draft);
  Program program = resolve_registers(std::move(draft));
  simplify(program);
  fuse_products(program);
  simplify(program);
  trace_origins(program, is_pointer);
  for (const auto id : program.sites.ids()) program.sites[id].binding = raw(id);
  return program;
}

}  // namespace outspan::ptx

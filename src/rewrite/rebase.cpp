#include "rewrite/rebase.hpp"

#include <algorithm>
#include <map>

#include "ptx/passes.hpp"

namespace outspan::rewrite {
namespace {

using namespace ptx;

struct Leaf {
  Op op = Op::Constant;
  std::uint64_t immediate = 0;
  unsigned bits = 64;
  auto operator<=>(const Leaf&) const = default;
};

/// Computes `value - old_root + new_root` for values that are derived from `old_root`.
///
/// Adding the difference at each access would cost instructions and registers there, and keep the assembler
/// from unrolling loops. So the sums and
/// phis that lead from the root to the address are repeated from the new root instead. The old ones then die,
/// unless the kernel looks at the pointer's value.
class Rebaser {
public:
  Rebaser(Program& program, Leaf old_root, Leaf new_root)
      : program_(program), old_root_(add_leaf(old_root)), new_root_(add_leaf(new_root)) {
    is_derived_.resize(program.values.size());
    for (bool changed = true; changed;) {
      changed = false;
      for (const auto id : program.values.ids()) {
        if (is_derived_[id] || !derives(program[id])) continue;
        is_derived_[id] = changed = true;
      }
    }
  }

  /// For a value of the program as it was when this object was made.
  ValueId moved(ValueId id) {
    if (const auto known = moved_.find(id); known != moved_.end()) return known->second;
    auto value = program_[id];
    if (!is_derived_[id]) {
      const auto offset = add_after(id, {.op = Op::Sub, .bits = value.bits, .operands = {id, old_root_}});
      return moved_[id] =
                 add_after(offset, {.op = Op::Add, .bits = value.bits, .operands = {new_root_, offset}});
    }
    if (is_leaf(value.op)) return new_root_;

    const auto copy = moved_[id] = add_after(id, value);
    if (value.op == Op::Phi) {
      for (auto& operand : value.operands) operand = moved(operand);
    } else {
      auto& pointer = value.operands[is_derived_[value.operands[0]] ? 0 : 1];
      pointer = moved(pointer);
    }
    program_.values[copy].operands = value.operands;
    return copy;
  }

private:
  ValueId add_leaf(Leaf leaf) {
    return program_.values.add({.op = leaf.op, .bits = leaf.bits, .immediate = leaf.immediate});
  }

  bool derives(const Value& value) const {
    if (value.bits != program_[old_root_].bits) return false;
    if (value.op == Op::Sub) return is_derived_[value.operands[0]] && !is_derived_[value.operands[1]];
    if (value.op == Op::Add || value.op == Op::Phi)
      return std::ranges::any_of(value.operands, [this](ValueId id) { return is_derived_[id]; });
    return value.op == program_[old_root_].op && value.immediate == program_[old_root_].immediate;
  }

  /// Places `value` as early as it can be after `earlier`.
  ValueId add_after(ValueId earlier, Value value) {
    value.block = is_leaf(program_[earlier].op) ? BlockId{} : program_[earlier].block;
    auto& list = value.op == Op::Phi ? program_.blocks[value.block].phis : program_.blocks[value.block].body;
    const auto found = std::ranges::find(list, earlier);
    return *list.insert(found == list.end() ? list.begin() : found + 1,
                        program_.values.add(std::move(value)));
  }

  Program& program_;
  ValueId old_root_, new_root_;
  IdVector<ValueId, bool> is_derived_;
  std::map<ValueId, ValueId> moved_;
};

}  // namespace

bool takes_device_address(const NativeInstruction& instruction, const Program& model,
                          const Variant& variant) {
  const auto space = model.sites[instruction.sites.front()].space;
  return !variant.access_of(instruction.sites).checks_bounds &&
         (space == Space::Argument || (space == Space::Shared && instruction.names("shared")));
}

void rebase_accesses(Program& program, const Program& model, const Variant& variant) {
  std::map<std::pair<Leaf, Leaf>, std::vector<ValueId>> accesses;
  for (const auto id : program.values.ids()) {
    const auto& value = program[id];
    if (value.op != Op::NativeEffect || program.natives[value.immediate].sites.empty()) continue;
    const auto& instruction = program.natives[value.immediate];
    const auto& site = model.sites[instruction.sites.front()];
    const bool is_direct = takes_device_address(instruction, model, variant);
    Leaf from{Op::SpaceBase, raw(site.space)}, to;
    if (site.space == Space::Argument) {
      from = {Op::Parameter, model.parameters[site.parameter].offset};
      if (is_direct) to = {Op::Parameter, kSlicePointers + variant.access_of(instruction.sites).slice};
    } else if (is_direct) {
      from = {Op::Special, raw(Special::SharedOrigin), 32};
      to = {Op::Special, raw(Special::SharedStart), 32};
    } else if (site.space == Space::Unknown || program[value.operands.back()].bits != 64) {
      continue;
    }
    accesses[{from, to}].push_back(id);
  }
  for (const auto& [roots, instructions] : accesses) {
    Rebaser rebaser(program, roots.first, roots.second);
    for (const auto id : instructions) {
      const auto address = rebaser.moved(program[id].operands.back());
      program.values[id].operands.back() = address;
    }
  }
  simplify(program);
}

}  // namespace outspan::rewrite

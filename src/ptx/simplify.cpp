#include <algorithm>
#include <tuple>

#include "ptx/fold.hpp"
#include "ptx/passes.hpp"
#include "ptx/subnormals.hpp"

namespace outspan::ptx {
namespace {

class Simplifier {
public:
  explicit Simplifier(Program& program) : program_(program) {
    for (const auto id : program.values.ids()) replacements_.push_back(id);
  }

  void run() {
    for (const auto id : program_.values.ids()) {
      if (is_leaf(program_[id].op)) replacements_[id] = twin(id);
    }
    while (sweep()) {
    }
    compact();
  }

private:
  using Key = std::tuple<Op, unsigned, std::uint64_t, std::vector<ValueId>, bool, bool, Format>;

  ValueId current(ValueId id) {
    while (replacements_[id] != id) id = replacements_[id] = replacements_[replacements_[id]];
    return id;
  }

  bool leaves_loop(ValueId id, BlockId user) const {
    const auto block = program_[id].block;
    if (block == kNoBlock || program_.blocks[block].loop == kNoLoop) return false;
    return !program_.loops[program_.blocks[block].loop].contains(user);
  }

  /// An earlier value that is computed in the same way and can stand for `id`; otherwise `id`.
  ValueId twin(ValueId id) {
    const auto& value = program_[id];
    auto& earlier = seen_
                        .try_emplace({value.op, value.bits, value.immediate, value.operands, value.may_fuse,
                                      value.is_approximate, value.format},
                                     id)
                        .first->second;
    const bool is_visible =
        is_leaf(value.op) || (program_.precedes(program_[earlier].block, value.block) &&
                              !leaves_loop(earlier, value.block) && replacements_[earlier] == earlier);
    if (!is_visible) earlier = id;
    return earlier;
  }

  ValueId constant(std::uint64_t number, unsigned bits) {
    const auto id = program_.values.add({.op = Op::Constant, .bits = bits, .immediate = number});
    replacements_.push_back(id);
    return replacements_[id] = twin(id);
  }

  ValueId simplify_phi(ValueId id) const {
    auto only = kNoValue;
    for (const auto operand : program_[id].operands) {
      if (operand == id || operand == only) continue;
      if (only != kNoValue) return id;
      only = operand;
    }
    return only == kNoValue || leaves_loop(only, program_[id].block) ? id : only;
  }

  ValueId identity(ValueId id) const {
    const auto& value = program_[id];
    if (value.operands.empty()) return id;
    const auto left = value.operands[0];
    const auto& inner = program_[left];
    const auto right = value.operands.size() == 2 ? program_.constant(value.operands[1]) : std::nullopt;
    switch (value.op) {
      case Op::Xor:
        if (right && inner.op == Op::Xor && program_.constant(inner.operands[1]) == right)
          return inner.operands[0];
        [[fallthrough]];
      case Op::Add:
      case Op::Or:
        if (program_.constant(left) == 0) return value.operands[1];
        [[fallthrough]];
      case Op::Sub:
      case Op::Shl:
      case Op::ShrS:
      case Op::ShrU: return right == 0 ? left : id;
      case Op::And:
        if (right == all_ones(value.bits)) return left;
        return right == 0 ? value.operands[1] : id;
      case Op::Truncate:
        return (inner.op == Op::ZeroExtend || inner.op == Op::SignExtend) &&
                       program_[inner.operands[0]].bits == value.bits
                   ? inner.operands[0]
                   : id;
      case Op::FFlush: return is_never_subnormal(program_, left) ? left : id;
      case Op::Select: return inner.op == Op::Constant ? value.operands[inner.immediate != 0 ? 1 : 2] : id;
      default: return id;
    }
  }

  ValueId simplify_pure(ValueId id) {
    bypass_needless_flushes(program_, program_.values[id]);
    std::vector<std::uint64_t> known;
    for (const auto operand : program_[id].operands) {
      if (const auto number = program_.constant(operand)) known.push_back(*number);
    }
    if (known.size() == program_[id].operands.size()) {
      if (const auto number = fold(program_, program_[id], known))
        return constant(*number, program_[id].bits);
    }
    const auto simpler = identity(id);
    return simpler != id ? simpler : twin(id);
  }

  bool sweep() {
    bool changed = false;
    std::erase_if(seen_, [](const auto& entry) { return !is_leaf(std::get<Op>(entry.first)); });
    const auto is_replaced = [&](ValueId id) {
      for (auto& operand : program_.values[id].operands) operand = current(operand);
      const Op op = program_[id].op;
      const auto simpler = op == Op::Phi ? simplify_phi(id) : is_pure(op) ? simplify_pure(id) : id;
      replacements_[id] = simpler;
      changed |= simpler != id;
      return simpler != id;
    };
    for (auto& block : program_.blocks) {
      std::erase_if(block.phis, is_replaced);
      std::erase_if(block.body, is_replaced);
      if (block.condition != kNoValue) block.condition = current(block.condition);
    }
    return changed;
  }

  IdVector<ValueId, bool> live_values() const {
    std::vector<ValueId> pending;
    for (const auto& block : program_.blocks) {
      if (block.condition != kNoValue) pending.push_back(block.condition);
      for (const auto id : block.body) {
        // A load stays, as a GPU may need it for an operand that means nothing here. A shuffle or a vote may
        // serve other lanes.
        if (program_[id].op >= Op::Load) pending.push_back(id);
      }
    }
    IdVector<ValueId, bool> live(program_.values.size());
    while (!pending.empty()) {
      const auto id = pending.back();
      pending.pop_back();
      if (!live[id])
        pending.insert(pending.end(), program_[id].operands.begin(), program_[id].operands.end());
      live[id] = true;
    }
    return live;
  }

  void compact() {
    const auto live = live_values();
    IdVector<ValueId, Value> values;
    IdVector<SiteId, Site> sites;
    IdVector<ValueId, ValueId> new_ids(live.size(), kNoValue);
    for (const auto id : program_.values.ids()) {
      if (live[id] && is_leaf(program_[id].op)) new_ids[id] = values.add(program_[id]);
    }
    for (auto& block : program_.blocks) {
      for (auto* list : {&block.phis, &block.body}) {
        std::erase_if(*list, [&](ValueId id) { return !live[id]; });
        for (auto& id : *list) id = new_ids[id] = values.add(program_[id]);
      }
      if (block.condition != kNoValue) block.condition = new_ids[block.condition];
    }
    for (const auto id : values.ids()) {
      for (auto& operand : values[id].operands) operand = new_ids[operand];
      if (!accesses_memory(values[id].op)) continue;
      values[id].immediate = raw(sites.add(program_.sites[values[id].site()]));
      sites.back().value = id;
    }
    program_.values = std::move(values);
    program_.sites = std::move(sites);
  }

  Program& program_;
  IdVector<ValueId, ValueId> replacements_;
  std::map<Key, ValueId> seen_;
};

}  // namespace

void simplify(Program& program) { Simplifier(program).run(); }

}  // namespace outspan::ptx

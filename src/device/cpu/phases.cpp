#include "device/cpu/phases.hpp"

#include <algorithm>

namespace outspan::cpu {

using namespace ptx;

namespace {

/// Code that several phases reach is compiled for each of them.
constexpr std::size_t kMostCopies = 3, kSmallKernel = 500, kMostBarriers = 64;

}  // namespace

Phases::Phases(const Program& program, bool is_gang_one_block)
    : program_(program),
      is_gang_one_block_(is_gang_one_block),
      spreads_(program.values.size()),
      leads_to_barrier_(program.blocks.size()),
      is_checked_(program.blocks.size()) {
  for (bool changed = true; changed;) {
    changed = false;
    for (const auto id : program.values.ids()) {
      const auto spread = derive(program[id]);
      changed |= std::exchange(spreads_[id], spread) != spread;
    }
  }
  are_even_ = find_evenness();
}

Phases::Spread Phases::derive(const Value& value) const {
  if (value.op == Op::Special) {
    const auto which = static_cast<Special>(value.immediate);
    if (which <= Special::ThreadZ || which == Special::Lane) return Spread::ByThread;
    return which == Special::BlockX && !is_gang_one_block_ ? Spread::Any : Spread::Common;
  }
  if (!is_pure(value.op) && value.op != Op::Phi) return Spread::Any;
  auto spread = Spread::Common;
  for (const auto operand : value.operands) spread = std::max(spread, spreads_[operand]);
  if (value.op != Op::Phi) return spread;
  const bool is_chosen_alike =
      spread == Spread::Common && (program_.is_header(value.block) ||
                                   has_common_branches(program_.blocks[value.block].parent, value.block));
  return is_chosen_alike ? Spread::Common : Spread::Any;
}

bool Phases::has_common_branches(BlockId begin, BlockId end) const {
  return std::ranges::all_of(id_range(begin, end), [&](BlockId id) {
    const auto condition = program_.blocks[id].condition;
    return condition == kNoValue || is_common(condition);
  });
}

/// Whether the threads that enter [begin, end) all go on to `end` or all do not, apart from those that meet
/// no more barriers.
bool Phases::keeps_together(BlockId begin, BlockId end) {
  if (has_common_branches(begin, end)) return true;
  for (const auto from : id_range(begin, end)) {
    has_early_exits_ |= program_.blocks[from].successors.empty();
    for (const auto to : program_.blocks[from].successors) {
      if (begin <= to && to <= end) continue;
      if (to != kNoBlock && leads_to_barrier_[to]) return false;
      has_early_exits_ = true;
    }
  }
  return true;
}

bool Phases::is_reached_evenly(BlockId id) {
  for (; id != BlockId{} && !is_checked_[id]; id = program_.blocks[id].parent) {
    is_checked_[id] = true;
    if (!keeps_together(program_.blocks[id].parent, id)) return false;
  }
  return true;
}

bool Phases::find_evenness() {
  std::vector<ValueId> barriers;
  IdVector<LoopId, bool> has_barrier(program_.loops.size());
  for (const auto id : program_.values.ids()) {
    if (program_[id].op != Op::Barrier) continue;
    barriers.push_back(id);
    leads_to_barrier_[program_[id].block] = true;
    for (auto loop = program_.blocks[program_[id].block].loop; loop != kNoLoop;
         loop = program_.loops[loop].parent)
      has_barrier[loop] = leads_to_barrier_[program_.loops[loop].latch] = true;
  }
  if (barriers.empty() || barriers.size() > kMostBarriers) return false;
  const auto leads_on = [&](BlockId to) { return to != kNoBlock && leads_to_barrier_[to]; };
  for (bool changed = true; std::exchange(changed, false);) {
    for (const auto id : program_.blocks.ids() | std::views::reverse) {
      if (!leads_to_barrier_[id] && std::ranges::any_of(program_.blocks[id].successors, leads_on))
        leads_to_barrier_[id] = changed = true;
    }
  }

  for (const auto id : program_.loops.ids()) {
    if (!has_barrier[id]) continue;
    const auto latch = program_.loops[id].latch;
    if (!is_reached_evenly(latch)) return false;
    if (has_common_branches(latch, successor(latch))) continue;
    if (std::ranges::all_of(program_.blocks[latch].successors, leads_on)) return false;
    has_early_exits_ = true;
  }
  auto values = after(kNoValue).values;
  for (const auto id : barriers) {
    if (!is_reached_evenly(program_[id].block)) return false;
    values += after(id).values;
  }
  return values <= kMostCopies * program_.values.size() + kSmallKernel;
}

Phases::Phase Phases::after(ValueId barrier) const {
  Phase phase;
  IdVector<BlockId, bool> visited(program_.blocks.size());
  std::vector<BlockId> pending;
  const auto walk = [&](const Block& block, auto position) {
    for (; position != block.body.end(); ++position, ++phase.values) {
      const auto& value = program_[*position];
      if (value.op == Op::Barrier) return;
      phase.touches_arrays |= accesses_memory(value.op) && program_.sites[value.site()].may_touch_arrays();
    }
    pending.insert(pending.end(), block.successors.begin(), block.successors.end());
  };
  const auto& first = program_.blocks[barrier == kNoValue ? BlockId{} : program_[barrier].block];
  walk(first, barrier == kNoValue ? first.body.begin() : std::next(std::ranges::find(first.body, barrier)));
  while (!pending.empty()) {
    const auto id = pending.back();
    pending.pop_back();
    if (id == kNoBlock || visited[id]) continue;
    visited[id] = true;
    walk(program_.blocks[id], program_.blocks[id].body.begin());
  }
  return phase;
}

}  // namespace outspan::cpu

#include "device/cpu/lockstep.hpp"

#include <algorithm>

#include "ptx/fold.hpp"
#include "ptx/loops.hpp"

namespace outspan::cpu {
namespace {

using namespace ptx;

bool splits_lanes(const Block& block, const Shapes& shapes) {
  return block.condition != kNoValue && !shapes[block.condition].is_uniform();
}

/// Lanes that only name themselves, by asking who is active, expect no others.
bool may_meet_elsewhere(const Program& program, const Value& value) {
  if (!is_meeting(value)) return false;
  if (value.op == Op::Barrier) return true;
  const auto& members = program[value.operands.back()];
  return members.op != Op::Ballot || is_meeting(members) || members.block != value.block;
}

/// Whether each arm of some branch leads to a meeting of this kind that the other arm does not lead to.
bool meets_in_both_arms(const Program& program, const Shapes& shapes, Op kind) {
  std::vector<BlockId> places;
  for (const auto& value : program.values) {
    if (value.op == kind && may_meet_elsewhere(program, value) &&
        (places.empty() || places.back() != value.block))
      places.push_back(value.block);
  }
  if (places.size() < 2) return false;
  // For 64 of the places at a time: those that lie ahead of each block.
  const auto count = program.blocks.size();
  IdVector<BlockId, std::array<bool, 2>> has_its_own(count);
  for (std::size_t first = 0; first < places.size(); first += 64) {
    IdVector<BlockId, std::uint64_t> ahead(count);
    for (auto i = first; i < std::min(first + 64, places.size()); ++i) ahead[places[i]] = 1UL << (i - first);
    for (const auto id : program.blocks.ids() | std::views::reverse) {
      const auto& block = program.blocks[id];
      std::array<std::uint64_t, 2> arms{};
      for (std::size_t i = 0; i < block.successors.size(); ++i) {
        const auto to = block.successors[i];
        if (to > id && to != kNoBlock) arms.at(i) = ahead[to];
        if (to > id) continue;
        for (const auto& exit : exits_of(program, program.loops[block.loop])) {
          const auto outside = program.blocks[exit.from].successors[exit.stays_if ? 1 : 0];
          if (outside != kNoBlock) arms.at(i) |= ahead[outside];
        }
      }
      ahead[id] |= arms[0] | arms[1];
      has_its_own[id][0] |= (arms[0] & ~arms[1]) != 0;
      has_its_own[id][1] |= (arms[1] & ~arms[0]) != 0;
    }
  }
  return std::ranges::any_of(program.blocks.ids(), [&](BlockId id) {
    return has_its_own[id][0] && has_its_own[id][1] && splits_lanes(program.blocks[id], shapes);
  });
}

/// Whether `condition` has the value `outcome` in at most one lane of a group.
bool picks_one_lane(const Program& program, const Shapes& shapes, ValueId condition, bool outcome) {
  const auto& test = program[condition];
  const auto picks = [&](ValueId operand) { return picks_one_lane(program, shapes, operand, outcome); };
  if (test.op == Op::Xor && program.constant(test.operands[1]) == 1)
    return picks_one_lane(program, shapes, test.operands[0], !outcome);
  if (test.op == (outcome ? Op::And : Op::Or)) return std::ranges::any_of(test.operands, picks);
  if (test.op != Op::Equal || !outcome) return false;
  const auto &a = shapes[test.operands[0]], &b = shapes[test.operands[1]];
  return a.kind == Shape::Kind::Exact && a.stride == 1 && shapes.layout().rows == 1 && b.is_uniform();
}

bool has_one_lane(const Program& program, const Shapes& shapes, BlockId id) {
  for (; id != BlockId{}; id = program.blocks[id].parent) {
    const auto& edges = program.blocks[id].predecessors;
    const auto& from = program.blocks[edges[0]];
    if (edges.size() == 1 && from.condition != kNoValue &&
        picks_one_lane(program, shapes, from.condition, from.successors[0] == id))
      return true;
  }
  return false;
}

/// Where lanes may stand parked while others are in the loop.
std::vector<BlockId> parking_places(const Program& program, const Shapes& shapes, LoopId id) {
  const auto& loop = program.loops[id];
  const bool parts_lanes = shapes.is_divergent(id) && !has_one_lane(program, shapes, loop.header);
  std::vector<BlockId> places;
  for (const auto from : id_range(BlockId{}, successor(loop.latch))) {
    const auto& block = program.blocks[from];
    for (const auto to : block.successors) {
      if (to <= loop.latch || to == kNoBlock) continue;
      const bool is_parked = loop.contains(from) ? parts_lanes
                             : program.precedes(from, loop.header) && block.loop == kNoLoop
                                 ? splits_lanes(block, shapes)
                                 : program.blocks[to].predecessors.size() == 1 || shapes.is_divergent(to);
      if (is_parked) places.push_back(to);
    }
  }
  for (auto outer = loop.parent; outer != kNoLoop; outer = program.loops[outer].parent) {
    if (!shapes.is_divergent(outer) || has_one_lane(program, shapes, program.loops[outer].header)) continue;
    for (const auto& exit : exits_of(program, program.loops[outer]))
      places.push_back(program.blocks[exit.from].successors[exit.stays_if ? 1 : 0]);
  }
  return places;
}

/// Whether a lane can get from one of `pending` to a write that others see, without waiting for its warp.
bool can_write_alone(const Program& program, std::vector<BlockId> pending) {
  const auto needs_whole_warp = [&](ValueId id) {
    const auto& value = program[id];
    return value.op == Op::Barrier ||
           (is_meeting(value) && program.constant(value.operands.back()) == all_ones(kWarpSize));
  };
  const auto is_seen = [&](ValueId id) {
    if (!accesses_memory(program[id].op)) return false;
    const auto& site = program.sites[program[id].site()];
    return site.writes && site.space != Space::Local;
  };
  IdVector<BlockId, bool> visited(program.blocks.size());
  while (!pending.empty()) {
    const auto id = pending.back();
    pending.pop_back();
    if (id == kNoBlock || visited[id]) continue;
    visited[id] = true;
    const auto& block = program.blocks[id];
    const auto stop = std::ranges::find_if(block.body, needs_whole_warp);
    if (std::any_of(block.body.begin(), stop, is_seen)) return true;
    if (stop == block.body.end())
      pending.insert(pending.end(), block.successors.begin(), block.successors.end());
  }
  return false;
}

}  // namespace

bool is_meeting(const Value& value) {
  return value.op == Op::Barrier || value.op == Op::WarpBarrier || value.op == Op::Shuffle ||
         (value.op == Op::Ballot && value.operands.size() == 2);
}

bool can_run_in_lockstep(const Program& program, const Shapes& shapes) {
  for (const Op kind : {Op::Barrier, Op::WarpBarrier, Op::Shuffle, Op::Ballot}) {
    if (meets_in_both_arms(program, shapes, kind)) return false;
  }
  return std::ranges::none_of(program.loops.ids(), [&](LoopId id) {
    return is_waiting(program, program.loops[id]) &&
           can_write_alone(program, parking_places(program, shapes, id));
  });
}

}  // namespace outspan::cpu

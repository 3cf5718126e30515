// What a loop carries; resume.cpp has the rewrite.
#include "ptx/carry.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "ptx/loops.hpp"

namespace outspan::ptx {
namespace {

IdVector<BlockId, bool> blocks_leading_to(const Program& program, const Loop& loop) {
  IdVector<BlockId, bool> leads(program.blocks.size());
  for (std::vector pending{loop.preheader}; !pending.empty();) {
    const auto id = pending.back();
    pending.pop_back();
    if (leads[id]) continue;
    leads[id] = true;
    std::ranges::copy(program.blocks[id].predecessors, std::back_inserter(pending));
  }
  return leads;
}

bool is_state(const Site& site) { return !site.is_library_scratch && !site.saved_register; }

bool is_same_for_whole_block(const Program& program, ValueId id) {
  const auto inputs = program.inputs_of({id});
  return std::ranges::none_of(program.values.ids(), [&](ValueId input) {
    const auto& value = program[input];
    const auto which = static_cast<Special>(value.immediate);
    return inputs[input] &&
           (!is_pure(value.op) || value.op == Op::Placement ||
            (value.op == Op::Special && (which <= Special::ThreadZ || which == Special::Lane)));
  });
}

/// Shared memory is saved behind a barrier, at which threads that pass the loop by must not wait while the
/// others still have barriers to go through.
std::string obstacle_to_saving_shared(const Program& program, const Carry& carry) {
  const auto& loop = program.loops[carry.loop];
  auto last_barrier = kNoBlock;
  for (const auto& value : program.values) {
    if (value.op != Op::Barrier) continue;
    if (!value.operands.empty()) return fmt::format("line {} has a numbered barrier", value.line);
    if (carry.is_ahead[value.block] || loop.contains(value.block)) last_barrier = value.block;
  }
  for (const auto id : id_range(BlockId{}, loop.header)) {
    const auto& block = program.blocks[id];
    const bool has_bypass =
        carry.is_ahead[id] && id != loop.preheader &&
        !std::ranges::all_of(block.successors, [&](BlockId to) -> bool { return carry.is_ahead[to]; });
    if (!has_bypass || last_barrier == kNoBlock || (last_barrier <= id && block.loop == kNoLoop)) continue;
    if (!program.precedes(id, loop.header) || !is_same_for_whole_block(program, block.condition))
      return fmt::format("at line {} some threads may skip the barriers of the others",
                         program[block.condition].line);
  }
  return "";
}

/// All that later spans compute and use.
IdVector<ValueId, bool> needed_again(const Program& program, const Carry& carry) {
  const auto& loop = program.loops[carry.loop];
  std::vector<ValueId> roots;
  for (const auto& block : program.blocks) {
    if (block.condition != kNoValue) roots.push_back(block.condition);
  }
  for (const auto id : program.values.ids()) {
    const auto& value = program[id];
    if (is_leaf(value.op)) continue;
    const bool is_carried = value.op == Op::Phi && value.block == loop.header && !step_of(program, id, loop);
    const bool is_dropped =
        carry.is_ahead[value.block] &&
        (value.op <= Op::Phi ||
         (accesses_memory(value.op) && carry.is_first_only(program, program.sites[value.site()])));
    if (!is_dropped)
      roots.insert(roots.end(), value.operands.begin() + (is_carried ? 1 : 0), value.operands.end());
  }
  std::erase_if(roots,
                [&](ValueId id) { return is_leaf(program[id].op) || !carry.is_ahead[program[id].block]; });
  return program.inputs_of(std::move(roots));
}

std::string survey_sites(const Program& program, Carry& carry) {
  const auto& loop = program.loops[carry.loop];
  for (const auto& site : program.sites) {
    const auto& access = program[site.value];
    if (!site.writes || !is_state(site) || !loop.contains(access.block)) continue;
    carry.keeps_shared |= site.may_touch(Space::Shared);
    carry.keeps_local |= site.may_touch(Space::Local);
  }
  const auto needed = needed_again(program, carry);
  const auto used = program.used_values();
  for (const auto id : program.sites.ids()) {
    const auto& site = program.sites[id];
    const auto& access = program[site.value];
    if (!carry.is_ahead[access.block] || !is_state(site)) continue;
    const bool is_in_kept_space = (carry.keeps_shared && site.may_touch(Space::Shared)) ||
                                  (carry.keeps_local && site.may_touch(Space::Local));
    if (site.space == Space::Unknown && site.writes &&
        (site.may_touch(Space::Shared) || site.may_touch(Space::Local)))
      return fmt::format("line {} writes through a pointer to any kind of memory", access.line);
    if (site.writes ? carry.is_first_only(program, site) && used[site.value]
                    : needed[site.value] && is_in_kept_space)
      return fmt::format("it may overwrite what line {} reads ahead of it", access.line);
    if (!site.writes && needed[site.value] && site.may_touch_arrays()) carry.repeated_loads.push_back(id);
  }
  return carry.keeps_shared ? obstacle_to_saving_shared(program, carry) : "";
}

}  // namespace

Carry::Carry(const Program& program, LoopId id)
    : loop(id), is_ahead(blocks_leading_to(program, program.loops[id])) {
  const auto& own = program.loops[id];
  for (const auto phi : program.blocks[own.header].phis) {
    if (!step_of(program, phi, own)) slots.push_back({program[phi].immediate, program[phi].bits});
  }
  std::ranges::stable_sort(slots, std::greater(), &Slot::bits);
  const auto exits = exits_of(program, own);
  obstacle = exits.size() != 1 || exits[0].from != own.latch ? "it can be left in the middle of a trip"
                                                             : survey_sites(program, *this);
}

bool Carry::is_first_only(const Program& program, const Site& site) const {
  return site.writes && is_ahead[program[site.value].block] && is_state(site) &&
         (site.may_touch_arrays() || (site.space == Space::Shared ? keeps_shared : keeps_local));
}

std::uint64_t Carry::register_bytes() const {
  std::uint64_t bytes = 0;
  for (const auto& slot : slots) bytes += slot.bytes();
  return bytes;
}

std::uint64_t Carry::thread_bytes(const Program& program) const {
  return round_up(register_bytes() + (keeps_local ? program.local_bytes : 0),
                  slots.empty() ? 4 : slots.front().bytes());
}

std::uint64_t Carry::block_bytes(const Program& program, const Launch& launch) const {
  const auto shared = keeps_shared ? program.size_of(Space::Shared, launch.dynamic_shared_bytes) : 0;
  return thread_bytes(program) * volume(launch.block) + round_up(shared, 8);
}

ParameterSlot state_parameter(const Program& program) {
  return {static_cast<std::uint32_t>(round_up(program.parameter_bytes, 8)), 8};
}

}  // namespace outspan::ptx

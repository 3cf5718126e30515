#include "device/cpu/schedule.hpp"

#include <algorithm>

#include "device/cpu/flatness.hpp"
#include "device/cpu/lockstep.hpp"
#include "device/cpu/phases.hpp"
#include "device/cpu/processor.hpp"
#include "device/cpu/runtime.hpp"
#include "ptx/loops.hpp"

namespace outspan::cpu {
namespace {

using namespace ptx;

/// With more values than this, two warps' worth of each no longer fit the registers.
constexpr std::size_t kLightKernel = 160;

bool is_numbered_barrier(const Value& value) { return value.op == Op::Barrier && !value.operands.empty(); }

bool depends_on_warps(const Program& program) {
  return std::ranges::any_of(program.values, [](const Value& value) {
    return value.op == Op::Shuffle || value.op == Op::Ballot || value.op == Op::WarpBarrier ||
           is_numbered_barrier(value) || (value.op == Op::Special && value.immediate == raw(Special::Lane));
  });
}

/// Old code steps a warp through volatile shared memory and counts on its lanes moving together.
bool may_assume_lockstep(const Program& program) {
  return std::ranges::any_of(program.sites, [](const Site& site) {
    return site.is_volatile && (site.space == Space::Shared || site.space == Space::Unknown);
  });
}

bool has_barrier(const Program& program, const Loop& loop) {
  return std::ranges::any_of(program.values, [&](const Value& value) {
    return value.op == Op::Barrier && loop.contains(value.block);
  });
}

/// Whether an array's index steps by a row's length from lane to lane, as in a transposition.
bool crosses_rows(const Program& program, const Shapes& shapes) {
  std::vector<ValueId> addresses;
  for (const auto& site : program.sites) {
    if (site.space == Space::Argument) addresses.push_back(program[site.value].operands[0]);
  }
  const auto inputs = program.inputs_of(addresses);
  const auto steps = [&](ValueId id) { return shapes[id].is_strided() && shapes[id].stride != 0; };
  return std::ranges::any_of(program.values.ids(), [&](ValueId id) {
    if (!inputs[id]) return false;
    if (shapes[id].is_strided()) return std::abs(shapes[id].stride) > std::int64_t{kCacheLine};
    return program[id].op == Op::Mul && std::ranges::any_of(program[id].operands, steps);
  });
}

/// The best first. Single threads, which come last, are right for any kernel.
std::vector<Layout> candidates(const Program& program, const Dim3& block) {
  const bool has_warps = depends_on_warps(program);
  if (!has_warps && volume(block) == 1) return {{.block = block}};
  const auto in_warps = Layout::in_warps(block, has_warps || may_assume_lockstep(program));
  std::vector<Layout> layouts{in_warps, {.block = block}};
  // Each barrier costs a visit to every group, and rows share what they load, so two warps run as one.
  if (const auto paired = in_warps.paired(); paired && program.uses(Op::Barrier) && !has_warps)
    layouts.insert(layouts.begin(), *paired);
  return layouts;
}

std::optional<Layout> flat_layout(const Program& program, const Specialisation& specialisation) {
  const auto& block = specialisation.block;
  if (!specialisation.has_narrow_grid || !specialisation.has_long_rows || depends_on_warps(program) ||
      !ignores_blocks_in_x(program, block[0]))
    return std::nullopt;
  const bool has_inner_loops =
      std::ranges::any_of(program.loops, [&](const Loop& loop) { return !is_grid_stride(program, loop); });
  // In a loop, a square of threads shares more loads and parts less than a line does.
  if (has_inner_loops && block[0] == kWarpSize / 2 && block[1] % 2 == 0) return std::nullopt;
  const bool is_light =
      !has_inner_loops && program.values.size() <= kLightKernel && processor().has("avx512f");
  return Layout{.block = block, .width = is_light ? kMostLanes : kWarpSize, .is_flat = true};
}

}  // namespace

bool yields(const Program& program, const Loop& loop) {
  return is_waiting(program, loop) || (is_grid_stride(program, loop) && !has_barrier(program, loop));
}

bool pauses_in(const Program& program, const Loop& loop) {
  return yields(program, loop) || has_barrier(program, loop);
}

Schedule plan_schedule(const Program& program, const Specialisation& specialisation) {
  Schedule schedule;
  for (const auto& layout : candidates(program, specialisation.block)) {
    schedule.layout = layout;
    if (layout.lanes() == 1) break;
    const Shapes shapes(program, layout, specialisation);
    if (!can_run_in_lockstep(program, shapes)) continue;
    schedule.has_lone_blocks = layout.block_rows() > 1 && crosses_rows(program, shapes);
    break;
  }
  const auto has_loop = [&](auto test) {
    return std::ranges::any_of(program.loops, [&](const Loop& loop) { return test(program, loop); });
  };
  const bool parts_warps = schedule.layout.lanes() == 1 && volume(specialisation.block) > 1;
  schedule.has_meetings = parts_warps || has_loop(is_waiting) ||
                          std::ranges::any_of(program.values, is_numbered_barrier) ||
                          (schedule.layout.lanes() == 1 && depends_on_warps(program));
  schedule.has_lone_blocks |= schedule.has_meetings;
  if (!schedule.has_lone_blocks)
    schedule.layout = flat_layout(program, specialisation).value_or(schedule.layout);
  schedule.steps_together = parts_warps && may_assume_lockstep(program);
  schedule.has_barriers = program.uses(Op::Barrier) && schedule.layout.groups(1) > 1;
  if (schedule.has_barriers && !schedule.has_meetings) {
    const bool are_even_in_gangs = !schedule.has_lone_blocks && Phases(program, false).are_even();
    schedule.has_phases = are_even_in_gangs || Phases(program, true).are_even();
    schedule.has_lone_blocks |= schedule.has_phases && !are_even_in_gangs;
  }
  schedule.has_yields = has_loop(yields) || schedule.steps_together;
  schedule.local_bytes =
      static_cast<std::uint32_t>(round_up(program.local_bytes, 8) * schedule.layout.lanes());
  return schedule;
}

}  // namespace outspan::cpu

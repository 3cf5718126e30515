#include "device/cpu/body.hpp"

#include <algorithm>

#include "device/cpu/meetings.hpp"
#include "device/cpu/printing.hpp"
#include "device/cpu/processor.hpp"
#include "device/cpu/runtime.hpp"
#include "ptx/loops.hpp"

namespace outspan::cpu {

using namespace ptx;

Body::Body(Builder& ir, Slots& slots, const Program& program, const Schedule& schedule, const Shapes& shapes,
           const Phases& phases, const GroupContext& context, Pauser pause)
    : ir_(ir),
      slots_(slots),
      program_(program),
      schedule_(schedule),
      layout_(schedule.layout),
      shapes_(shapes),
      context_(context),
      pause_(std::move(pause)),
      values_(ir, slots, program, schedule, shapes, phases, context),
      memory_(ir, slots, values_, program, shapes, context),
      blocks_(program.blocks.size() + 1) {}

void Body::emit(Ir mask) {
  first_mask_ = mask;
  for (auto& block : blocks_) block.gate = ir_.add_block();
  plan_masks();
  ir_.jump(blocks_.front().gate);
  for (const auto id : program_.blocks.ids()) emit_block(id);
  ir_.move_to(blocks_.back().gate);
}

void Body::plan_masks() {
  for (const auto id : id_range(BlockId{1}, program_.blocks.end_id())) {
    const auto& block = program_.blocks[id];
    const bool is_header = program_.is_header(id), gathers = program_.gathers_parent(id);
    const auto parent_loop = program_.blocks[block.parent].loop;
    // The loop that this block heads, or leaves, may change its mask from trip to trip.
    const auto boundary = is_header ? block.loop : parent_loop != block.loop ? parent_loop : kNoLoop;
    const bool owns_mask =
        (boundary != kNoLoop && shapes_.is_divergent(boundary)) || (!gathers && shapes_.is_divergent(id));
    if (owns_mask || !gathers) blocks_[id].arrivals = slots_.add(ir_.integer_type(kMostLanes));
    blocks_[id].mask_owner = owns_mask ? id : blocks_[block.parent].mask_owner;
  }
}

Ir Body::lanes_in(BlockId id) {
  const auto& arrivals = blocks_[blocks_[id].mask_owner].arrivals;
  return arrivals ? slots_.read(*arrivals) : first_mask_;
}

void Body::emit_block(BlockId id) {
  const auto& block = program_.blocks[id];
  auto& state = blocks_[id];
  ir_.move_to(state.gate);
  if (state.arrivals) {
    auto* reached = ir_.add_block();
    ir_.branch(ir_.compare(LLVMIntNE, slots_.read(*state.arrivals), 0UL), reached,
               blocks_[block.scope_end].gate);
    ir_.move_to(reached);
  }
  if (program_.is_header(id)) {
    prepare_children(id, true);
    if (pauses_in(program_, program_.loops[block.loop])) memory_.begin_loop(block.loop);
    slots_.begin_loop();
    state.start = ir_.add_block();
    ir_.jump(state.start);
    ir_.move_to(state.start);
  }
  for (const auto value : block.body) emit_value(value);
  prepare_children(id, false);
  emit_edges(id);
  ir_.jump(blocks_[successor(id)].gate);
}

/// Empties what the edges in this block's scope will fill bit by bit.
void Body::prepare_children(BlockId id, bool outside_loop) {
  for (const auto child : id_range(successor(id), program_.blocks[id].scope_end)) {
    const auto& block = program_.blocks[child];
    if (block.parent != id) continue;
    const bool is_outside =
        program_.is_header(id) && !program_.loops[program_.blocks[id].loop].contains(child);
    if (is_outside != outside_loop) continue;
    if (const auto arrivals = blocks_[child].arrivals) slots_.clear(*arrivals);
    if (program_.is_header(child) || !shapes_.is_divergent(child)) continue;
    for (const auto phi : block.phis) values_.clear(phi);
  }
}

void Body::emit_value(ValueId id) {
  const auto& value = program_[id];
  if (is_pure(value.op)) return values_.compute(id);
  if (accesses_memory(value.op)) {
    const auto& site = program_.sites[value.site()];
    if (schedule_.steps_together && site.is_volatile && site.space <= Space::Shared) pause_(Pause::Yield, id);
    return memory_.emit(id, lanes_in(value.block));
  }
  const bool is_for_warp = value.op == Op::Shuffle || value.op == Op::Ballot || value.op == Op::WarpBarrier;
  if (schedule_.has_meetings && (value.op == Op::Barrier || (is_for_warp && layout_.lanes() == 1)))
    return meet(id);
  switch (value.op) {
    case Op::Shuffle: return shuffle(id);
    case Op::Ballot:
      return values_.set(
          id, Strided{{ir_.resized(ir_.apply(LLVMAnd, values_.mask(value.operands[0]), lanes_in(value.block)),
                                   kWarpSize)}});
    case Op::Barrier:
      if (schedule_.has_barriers) pause_(Pause::Barrier, id);
      return;
    case Op::Clock:
      return values_.set(
          id, Strided{{ir_.call(reinterpret_cast<const void*>(read_clock), ir_.integer_type(64), {})}});
    case Op::Print: return emit_print(ir_, values_, context_, program_, id, lanes_in(value.block));
    case Op::Fence: return ir_.fence();
    case Op::Trap:
    case Op::AssertFailed: return stop_with_fault(id);
    default: return;  // A warp's lanes are always in step.
  }
}

void Body::meet(ValueId id) {
  const auto& value = program_[id];
  const auto field = [&](std::size_t offset) { return ir_.offset(context_.seat, offset); };
  auto* lane = ir_.first_lane(lanes_in(value.block));
  for (std::size_t i = 0; i < value.operands.size(); ++i) {
    const auto operand = value.operands[i];
    ir_.store(
        ir_.resized(program_[operand].bits == 1 ? values_.mask(operand) : values_.lane(operand, lane), 32),
        field(offsetof(Seat, operands) + i * sizeof(std::uint32_t)));
  }
  ir_.store(ir_.number(raw(id), 32), field(offsetof(Seat, awaited)));
  pause_(Pause::Meeting, id);
  if (value.bits == 0) return;
  auto* result = ir_.load(ir_.integer_type(32), field(offsetof(Seat, result)));
  shapes_[id].is_strided() ? values_.set(id, Strided{{result}}) : values_.set(id, ir_.splat(result, 1));
}

/// A lane that takes no part reads as zero.
void Body::shuffle(ValueId id) {
  const auto& value = program_[id];
  auto* data = values_.vector(value.operands[0]);
  data = ir_.select(ir_.from_mask(lanes_in(value.block), kWarpSize), data, ir_.number_like(data, 0));
  const auto in_warp = [&](Ir lane) { return ir_.apply(LLVMAnd, lane, kWarpSize - 1); };
  if (shapes_[id].is_strided())
    return values_.set(id,
                       Strided{{ir_.extract(data, in_warp(values_.strided(value.operands[1]).first(0)))}});
  auto* sources = in_warp(values_.vector(value.operands[1]));
  const auto source = [&](unsigned lane) { return ir_.extract(sources, ir_.number(lane, 32)); };
  if (LLVMIsConstant(sources) != 0) {
    data =
        ir_.permute(data, kWarpSize, [&](unsigned lane) { return LLVMConstIntGetZExtValue(source(lane)); });
  } else if (processor().has("avx512f")) {
    const auto half = [&](Ir vector, unsigned which) {
      return ir_.slice(vector, which * kWarpSize / 2, kWarpSize / 2);
    };
    const auto picked = [&](unsigned which) {
      return ir_.intrinsic("llvm.x86.avx512.vpermi2var.d.512",
                           {half(data, 0), half(sources, which), half(data, 1)});
    };
    data = ir_.concatenate({picked(0), picked(1)});
  } else {
    ir_.store(data, context_.exchange);
    for (unsigned lane = 0; lane < kWarpSize; ++lane)
      data = ir_.insert(
          data, ir_.load(ir_.integer_type(32), ir_.element(context_.exchange, source(lane), 32)), lane);
  }
  values_.set(id, data);
}

void Body::stop_with_fault(ValueId id) {
  const auto& operands = program_[id].operands;
  auto* lane = ir_.first_lane(lanes_in(program_[id].block));
  context_.stop(ir_, id, lane,
                operands.empty() ? ir_.number(0, 64) : ir_.resized(values_.lane(operands[0], lane), 64));
}

void Body::emit_edges(BlockId id) {
  const auto& block = program_.blocks[id];
  std::array lanes{lanes_in(id), Ir{}};
  if (block.condition != kNoValue) {
    auto* taken = ir_.apply(LLVMAnd, values_.mask(block.condition), lanes[0]);
    lanes = {taken, ir_.apply(LLVMXor, taken, lanes[0])};
  }
  Ir returning = nullptr;
  for (std::size_t i = 0; i < block.successors.size(); ++i) {
    const auto target = block.successors[i];
    if (target <= id) {
      returning = lanes.at(i);
    } else if (target != kNoBlock) {
      follow(id, target, lanes.at(i));
    }
  }
  if (returning != nullptr) emit_back_edge(id, returning);
}

void Body::follow(BlockId from, BlockId to, Ir lanes) {
  if (const auto arrivals = blocks_[to].arrivals)
    slots_.write(*arrivals, ir_.apply(LLVMOr, slots_.read(*arrivals), lanes));
  if (program_.blocks[to].phis.empty()) return;
  if (program_.blocks[from].condition == kNoValue) return copy_phis(from, to, lanes);
  auto *taken = ir_.add_block(), *next = ir_.add_block();
  ir_.branch(ir_.compare(LLVMIntNE, lanes, 0UL), taken, next);
  ir_.move_to(taken);
  copy_phis(from, to, lanes);
  ir_.jump(next);
  ir_.move_to(next);
}

void Body::emit_back_edge(BlockId latch, Ir lanes) {
  const auto& block = program_.blocks[latch];
  const auto& loop = program_.loops[block.loop];
  auto* goes_on = ir_.compare(LLVMIntNE, lanes, 0UL);
  if (block.condition != kNoValue && shapes_[block.condition].is_uniform()) {  // a form that LLVM can count
    auto* condition = values_.strided(block.condition).first(0);
    goes_on = block.successors[0] == loop.header ? condition : ir_.negation(condition);
  }
  auto *again = ir_.add_block(), *after = ir_.add_block();
  ir_.branch(goes_on, again, after);
  ir_.move_to(again);
  copy_phis(latch, loop.header, lanes);
  if (const auto arrivals = blocks_[loop.header].arrivals; arrivals && shapes_.is_divergent(block.loop))
    slots_.write(*arrivals, lanes);
  if (yields(program_, loop)) pause_(is_waiting(program_, loop) ? Pause::Wait : Pause::Yield, kNoValue);
  ir_.jump(blocks_[loop.header].start);
  slots_.end_loop();
  ir_.move_to(after);
}

/// All reads come before all writes: one phi may feed another.
void Body::copy_phis(BlockId from, BlockId to, Ir lanes) {
  const auto& block = program_.blocks[to];
  const auto edge =
      static_cast<std::size_t>(std::ranges::find(block.predecessors, from) - block.predecessors.begin());
  // Other lanes' values need keeping only if they came earlier: by another edge, or in an earlier trip.
  const bool is_first_of_several = edge == 0 && block.predecessors.size() > 1;
  const bool keeps_others = !program_.is_header(to) && !is_first_of_several && shapes_.is_divergent(to);
  std::vector<std::variant<Strided, Ir>> incoming;
  for (const auto phi : block.phis) {
    const auto operand = program_[phi].operands[edge];
    if (shapes_[phi].is_strided()) {
      incoming.emplace_back(values_.strided(operand));
    } else {
      auto* fresh = values_.vector(operand);
      incoming.emplace_back(
          keeps_others ? ir_.select(ir_.from_mask(lanes, layout_.lanes()), fresh, values_.vector(phi))
                       : fresh);
    }
  }
  for (std::size_t i = 0; i < incoming.size(); ++i)
    std::visit([&](const auto& value) { values_.set(block.phis[i], value); }, incoming[i]);
}

}  // namespace outspan::cpu

#include "device/cpu/pass.hpp"

#include "device/cpu/body.hpp"
#include "device/cpu/meetings.hpp"
#include "device/cpu/runtime.hpp"

namespace outspan::cpu {
namespace {

enum Parameter : std::uint8_t {
  kInvocation,
  kGang,
  kFrames,
  kShared,
  kLocal,
  kCommon,
  kResumption,
  kBarriersHold,
  kByGroups,
  kParameters,
};

class PassWriter {
public:
  PassWriter(Builder& ir, const ptx::Program& program, const Specialisation& specialisation,
             const Schedule& schedule, const Phases& phases)
      : ir_(ir),
        program_(program),
        schedule_(schedule),
        layout_(schedule.layout),
        phases_(phases),
        shapes_(program, layout_, specialisation),
        slots_(ir),
        keeps_states_(schedule.pauses() &&
                      (!schedule.has_phases || schedule.has_yields || phases.has_early_exits())) {}

  Pass emit() {
    pass_.function = ir_.begin_inline_function(kResumption, kParameters - kResumption);
    context_ = {.entry = ir_.current_block(), .invocation = parameter(kInvocation), .gang = parameter(kGang)};
    context_.exchange = ir_.variable(ir_.integer_type(64, sizeof(Exchange) / 8));
    context_.shared_bytes = gang_field(offsetof(Gang, shared_bytes));
    context_.windows = gang_pointer(offsetof(Gang, windows));
    for (std::size_t axis = 0; axis < 3; ++axis)
      first_block_.at(axis) = gang_field(offsetof(Gang, first) + axis * 4);
    blocks_ = gang_field(offsetof(Gang, blocks));
    shared_stride_ = gang_field(offsetof(Gang, shared_stride));
    frame_stride_ = gang_field(offsetof(Gang, frame_stride));
    events_ = ir_.variable(ir_.integer_type(32));
    set(events_, kHasRun);
    auto* start = ir_.add_block();
    ir_.jump(start);
    ir_.move_to(start);
    ir_.repeat(ir_.number(layout_.bands(), 32), [&](Ir band) {
      context_.band = band;
      layout_.is_flat ? emit_flat_band() : emit_band();
    });
    ir_.finish(get(events_));
    return pass_;
  }

private:
  Ir parameter(Parameter which) const { return LLVMGetParam(pass_.function, which); }
  Ir flag(Parameter which) { return ir_.compare(LLVMIntNE, parameter(which), 0UL); }
  Ir gang_field(std::size_t offset) { return get(ir_.offset(context_.gang, offset)); }
  Ir gang_pointer(std::size_t offset) {
    return ir_.load(ir_.pointer_type(), ir_.offset(context_.gang, offset));
  }
  Ir get(Ir word) { return ir_.load(ir_.integer_type(32), word); }
  void set(Ir word, std::uint64_t value) { ir_.store(ir_.number(value, 32), word); }
  /// `index` of `count` within `outer`, in 64 bits.
  Ir numbered(Ir outer, Ir count, Ir index) {
    return ir_.apply(LLVMAdd, ir_.apply(LLVMMul, ir_.resized(outer, 64), ir_.resized(count, 64)),
                     ir_.resized(index, 64));
  }

  void emit_band() {
    auto* groups = ir_.number(layout_.groups_per_band(), 32);
    const auto ordered = [&](Ir usually, Ir by_groups) {
      return schedule_.has_phases ? ir_.select(flag(kByGroups), by_groups, usually) : usually;
    };
    ir_.repeat(ordered(blocks_, groups), [&](Ir outer) {
      ir_.repeat(ordered(groups, blocks_), [&](Ir inner) {
        auto *block = ordered(outer, inner), *group = ordered(inner, outer);
        context_.shared = ir_.offset(parameter(kShared), numbered(block, shared_stride_, ir_.number(0, 64)));
        context_.block = {ir_.apply(LLVMAdd, first_block_[0], block), first_block_[1], first_block_[2]};
        context_.first_x = ir_.apply(LLVMMul, group, layout_.width);
        emit_group(numbered(numbered(context_.band, blocks_, block), groups, group), lanes_of(group));
      });
    });
  }

  Ir lanes_of(Ir group) {
    const auto unless_last = [&](Ir index, unsigned count, Mask last_mask) {
      if (last_mask == layout_.all_lanes()) return ir_.number(last_mask, kMostLanes);
      return ir_.select(ir_.compare(LLVMIntEQ, index, count - 1), ir_.number(last_mask, kMostLanes),
                        ir_.number(layout_.all_lanes(), kMostLanes));
    };
    return ir_.apply(LLVMAnd, unless_last(context_.band, layout_.bands(), layout_.last_band_mask()),
                     unless_last(group, layout_.groups_per_band(), layout_.last_group_mask()));
  }

  void emit_flat_band() {
    const unsigned width = layout_.width, block_width = layout_.block[0];
    context_.shared = parameter(kShared);
    context_.block = {ir_.number(0, 32), first_block_[1], first_block_[2]};
    auto* last_thread = ir_.apply(LLVMSub, ir_.apply(LLVMMul, blocks_, block_width), 1);
    auto* last_group = ir_.apply(LLVMUDiv, last_thread, width);
    auto* groups = ir_.apply(LLVMAdd, last_group, 1);
    auto* all = ir_.number(layout_.all_lanes(), kMostLanes);
    auto* spare_lanes = ir_.resized(ir_.apply(LLVMURem, ir_.negation(last_thread), width), kMostLanes);
    ir_.repeat(groups, [&](Ir group) {
      context_.first_x = ir_.apply(LLVMAdd, ir_.apply(LLVMMul, first_block_[0], block_width),
                                   ir_.apply(LLVMMul, group, width));
      emit_group(numbered(context_.band, groups, group),
                 block_width % width == 0 ? all
                                          : ir_.select(ir_.compare(LLVMIntEQ, group, last_group),
                                                       ir_.apply(LLVMLShr, all, spare_lanes), all));
    });
  }

  void emit_group(Ir index, Ir lanes) {
    const auto own = [&](Ir all, Ir stride) {
      return schedule_.pauses() ? ir_.offset(all, ir_.apply(LLVMMul, index, ir_.resized(stride, 64))) : all;
    };
    frame_ = own(parameter(kFrames), frame_stride_);
    context_.local = own(parameter(kLocal), ir_.number(schedule_.local_bytes, 64));
    context_.seat = own(gang_pointer(offsetof(Gang, seats)), ir_.number(sizeof(Seat), 64));
    auto* head = ir_.current_block();
    for (auto** block : {&context_.on_fault, &phase_end_, &next_group_}) *block = ir_.add_block();
    emit_fault();

    auto* start = ir_.add_block();
    ir_.move_to(start);
    Body(ir_, slots_, program_, schedule_, shapes_, phases_, context_, [this](Pause why, ptx::ValueId where) {
      pause(why, where);
    }).emit(lanes);
    if (keeps_states_) set(frame_, kNowhere);
    if (schedule_.has_meetings) set(ir_.offset(context_.seat, offsetof(Seat, has_ended)), 1);
    ir_.jump(next_group_);
    ir_.move_to(phase_end_);
    ir_.jump(next_group_);

    keep_common_slots(head);
    ir_.move_to(head);
    const auto frame_bytes = slots_.place(frame_, sizeof(std::uint32_t));
    pass_.frame_bytes = schedule_.pauses() ? frame_bytes : 0;
    auto* as_it_paused = ir_.add_block();
    phase_starts_.emplace_back(kAtStart, start);
    ir_.dispatch(schedule_.pauses() ? parameter(kResumption) : ir_.number(kAtStart, 32), phase_starts_,
                 as_it_paused);
    ir_.move_to(as_it_paused);
    ir_.dispatch(get(frame_), pauses_, next_group_);
    ir_.move_to(next_group_);
  }

  void emit_fault() {
    ir_.move_to(context_.on_fault);
    auto* thread = ir_.apply(LLVMAdd, context_.first_x, gang_field(offsetof(Gang, fault_lane)));
    ir_.store(layout_.is_flat ? ir_.apply(LLVMUDiv, thread, layout_.block[0]) : context_.block[0],
              ir_.offset(context_.gang, offsetof(Gang, fault) + offsetof(device::Fault, block)));
    ir_.finish(ir_.number(0, 32));
  }

  /// Every group starts with what the last phase left, whatever the groups before it have left since.
  void keep_common_slots(IrBlock head) {
    pass_.common_bytes = sizeof(std::uint64_t);
    for (const auto& [type, address] : slots_.take_common()) {
      ir_.move_to(context_.entry);
      auto* place = ir_.offset(parameter(kCommon), pass_.common_bytes);
      auto* before = ir_.load(type, place);
      ir_.move_to(head);
      ir_.store(before, address);
      ir_.move_to(phase_end_);
      ir_.store(ir_.load(type, address), place);
      pass_.common_bytes += sizeof(std::uint64_t);
    }
  }

  void pause(Pause why, ptx::ValueId where) {
    const bool ends_phase = why == Pause::Barrier && schedule_.has_phases;
    const auto resumption = static_cast<std::uint32_t>(kNowhere + 1 + pauses_.size() + phase_starts_.size());
    if (keeps_states_) set(frame_, resumption);
    if (ends_phase) set(parameter(kCommon), resumption);
    auto* leave = ir_.add_block();
    ir_.jump(leave);
    ir_.move_to(leave);
    const auto event = why == Pause::Yield ? kHasYielded : why == Pause::Wait ? kHasWaited : kHasPaused;
    ir_.store(ir_.apply(LLVMOr, get(events_), event | kHasPaused), events_);
    ir_.jump(ends_phase ? phase_end_ : next_group_);
    slots_.suspend(ends_phase);

    ir_.move_to((ends_phase ? phase_starts_ : pauses_).emplace_back(resumption, ir_.add_block()).second);
    if (ends_phase) {
      pass_.phases.emplace_back(resumption, where);
      if (phases_.has_early_exits()) go_on_unless(ir_.compare(LLVMIntEQ, get(frame_), kNowhere), next_group_);
    } else if (why == Pause::Meeting) {
      go_on_unless(
          ir_.compare(LLVMIntNE, get(ir_.offset(context_.seat, offsetof(Seat, awaited))), raw(ptx::kNoValue)),
          leave);
    } else if (why == Pause::Barrier && schedule_.has_yields) {
      go_on_unless(flag(kBarriersHold), leave);
    }
  }

  void go_on_unless(Ir condition, IrBlock instead) {
    auto* onward = ir_.add_block();
    ir_.branch(condition, instead, onward);
    ir_.move_to(onward);
  }

  Builder& ir_;
  const ptx::Program& program_;
  const Schedule& schedule_;
  const Layout& layout_;
  const Phases& phases_;
  Shapes shapes_;
  Slots slots_;
  bool keeps_states_;  // Whether a frame starts with its group's Resumption.
  Pass pass_;
  GroupContext context_;
  Ir blocks_ = nullptr, shared_stride_ = nullptr, frame_stride_ = nullptr, frame_ = nullptr,
     events_ = nullptr;
  std::array<Ir, 3> first_block_{};
  IrBlock phase_end_ = nullptr, next_group_ = nullptr;
  Builder::Cases phase_starts_, pauses_;
};

}  // namespace

Pass emit_pass(Builder& ir, const ptx::Program& program, const Specialisation& specialisation,
               const Schedule& schedule, const Phases& phases) {
  return PassWriter(ir, program, specialisation, schedule, phases).emit();
}

}  // namespace outspan::cpu

#include "device/cpu/scheduler.hpp"

#include <algorithm>

#include "device/cpu/body.hpp"
#include "device/cpu/runtime.hpp"
#include "ptx/loops.hpp"

namespace outspan::cpu {
namespace {

/// A frame starts with the group's state, which is one of these or a later index into the resume points.
enum State : std::uint8_t { kUnstarted, kFinished };

/// Whether an array's index steps by a row's length from lane to lane, as in a transposition.
bool crosses_rows(const ptx::Program& program, const Shapes& shapes) {
  std::vector<ptx::ValueId> addresses;
  for (const auto& site : program.sites) {
    if (site.space == ptx::Space::Argument) addresses.push_back(program[site.value].operands[0]);
  }
  const auto inputs = program.inputs_of(addresses);
  const auto steps = [&](ptx::ValueId id) { return shapes[id].is_strided() && shapes[id].stride != 0; };
  return std::ranges::any_of(program.values.ids(), [&](ptx::ValueId id) {
    if (!inputs[id]) return false;
    if (shapes[id].is_strided()) return std::abs(shapes[id].stride) > std::int64_t{kCacheLine};
    return program[id].op == ptx::Op::Mul && std::ranges::any_of(program[id].operands, steps);
  });
}

Schedule plan_schedule(const ptx::Program& program, const Dim3& block) {
  Schedule schedule{.layout = Layout::choose(program, block)};
  schedule.has_barriers = program.uses(ptx::Op::Barrier) && schedule.layout.groups() > 1;
  schedule.has_yields =
      std::ranges::any_of(program.loops, [&](const auto& loop) { return yields(program, loop); });
  schedule.waits =
      std::ranges::any_of(program.loops, [&](const auto& loop) { return is_waiting(program, loop); });
  schedule.local_bytes =
      static_cast<std::uint32_t>(round_up(program.local_bytes, 8) * schedule.layout.lanes());
  return schedule;
}

class Scheduler {
public:
  Scheduler(Builder& ir, const ptx::Program& program, const Specialisation& specialisation)
      : ir_(ir),
        program_(program),
        schedule_(plan_schedule(program, specialisation.block)),
        shapes_(program, schedule_.layout, specialisation),
        slots_(ir) {
    schedule_.crosses_rows = schedule_.layout.block_rows() > 1 && crosses_rows(program, shapes_);
  }

  Schedule emit(const char* name) {
    function_ = ir_.begin_function(name, 5);
    context_ = {.entry = ir_.current_block(),
                .invocation = LLVMGetParam(function_, 0),
                .gang = LLVMGetParam(function_, 1)};
    context_.exchange = ir_.variable(ir_.integer_type(64, sizeof(Exchange) / 8));
    for (std::size_t axis = 0; axis < 3; ++axis)
      first_block_.at(axis) = gang_field(offsetof(Gang, first) + axis * 4);
    blocks_ = gang_field(offsetof(Gang, blocks));
    shared_stride_ = gang_field(offsetof(Gang, shared_stride));
    frame_stride_ = gang_field(offsetof(Gang, frame_stride));
    for (auto** flag : {&has_started_, &has_paused_, &has_yielded_}) {
      *flag = ir_.variable(ir_.integer_type(1));
      set(*flag, false);
    }
    next_group_ = ir_.variable(ir_.integer_type(64));
    auto* pass = ir_.add_block();
    ir_.jump(pass);
    ir_.move_to(pass);
    emit_pass();
    auto* done = ir_.add_block();
    ir_.branch(ir_.both(get(has_paused_), ir_.negation(others_have_failed())), pass, done);
    ir_.move_to(done);
    ir_.finish(1);
    return schedule_;
  }

private:
  Ir gang_field(std::size_t offset) {
    return ir_.load(ir_.integer_type(32), ir_.offset(context_.gang, offset));
  }
  Ir get(Ir flag) { return ir_.load(ir_.integer_type(1), flag); }
  void set(Ir flag, bool value) { ir_.store(ir_.number(value ? 1 : 0, 1), flag); }

  /// The thread that this gang waits for may have faulted.
  Ir others_have_failed() {
    if (!schedule_.waits) return ir_.number(0, 1);
    auto* flag =
        ir_.load(ir_.pointer_type(), ir_.offset(context_.invocation, offsetof(Invocation, has_failed)));
    return ir_.compare(LLVMIntNE, ir_.load(ir_.integer_type(8), flag, true), 0UL);
  }

  void emit_pass() {
    const auto& layout = schedule_.layout;
    resumes_ = get(has_started_);
    // If no group yielded in the last pass, all that are left stand at barriers.
    barriers_hold_ = get(has_yielded_);
    set(has_started_, true);
    set(has_paused_, false);
    set(has_yielded_, false);
    ir_.store(ir_.number(0, 64), next_group_);
    ir_.repeat(ir_.number(layout.bands(), 32), [&](Ir band) {
      ir_.repeat(blocks_, [&](Ir block) {
        ir_.repeat(ir_.number(layout.groups_per_band(), 32),
                   [&](Ir group) { emit_group(band, block, group); });
      });
    });
  }

  Ir lanes_of(Ir band, Ir group) {
    const auto& layout = schedule_.layout;
    const auto unless_last = [&](Ir index, unsigned count, Mask last_mask) {
      if (last_mask == layout.all_lanes()) return ir_.number(last_mask, kMostLanes);
      return ir_.select(ir_.compare(LLVMIntEQ, index, count - 1), ir_.number(last_mask, kMostLanes),
                        ir_.number(layout.all_lanes(), kMostLanes));
    };
    return ir_.apply(LLVMAnd, unless_last(band, layout.bands(), layout.last_band_mask()),
                     unless_last(group, layout.groups_per_band(), layout.last_group_mask()));
  }

  void emit_group(Ir band, Ir block, Ir group) {
    auto* index = ir_.load(ir_.integer_type(64), next_group_);
    if (schedule_.pauses()) ir_.store(ir_.apply(LLVMAdd, index, 1), next_group_);
    frame_ =
        ir_.offset(LLVMGetParam(function_, 2), ir_.apply(LLVMMul, index, ir_.resized(frame_stride_, 64)));
    context_.shared = ir_.offset(LLVMGetParam(function_, 3), ir_.apply(LLVMMul, block, shared_stride_));
    context_.local = ir_.offset(LLVMGetParam(function_, 4), ir_.apply(LLVMMul, index, schedule_.local_bytes));
    context_.block = {ir_.apply(LLVMAdd, first_block_[0], block), first_block_[1], first_block_[2]};
    context_.band = band;
    context_.group_in_band = group;
    context_.on_fault = ir_.add_block();
    auto* lanes = lanes_of(band, group);
    auto* head = ir_.current_block();

    ir_.move_to(context_.on_fault);
    ir_.store(context_.block[0],
              ir_.offset(context_.gang, offsetof(Gang, fault) + offsetof(device::Fault, block)));
    ir_.finish(0);

    resume_points_ = {ir_.add_block(), ir_.add_block()};
    ir_.move_to(resume_points_[kUnstarted]);
    Body(ir_, slots_, program_, schedule_.layout, shapes_, context_, [this](Pause why) {
      pause(why);
    }).emit(lanes);
    if (schedule_.pauses()) ir_.store(ir_.number(kFinished, 32), frame_);
    ir_.jump(resume_points_[kFinished]);

    ir_.move_to(head);
    auto* state = ir_.number(kUnstarted, 32);
    const auto frame_bytes = slots_.place(frame_, sizeof(std::uint32_t));
    if (schedule_.pauses()) {
      schedule_.frame_bytes = frame_bytes;
      state = ir_.select(resumes_, ir_.load(ir_.integer_type(32), frame_), state);
    }
    ir_.dispatch(state, resume_points_);
    ir_.move_to(resume_points_[kFinished]);
  }

  void pause(Pause why) {
    ir_.store(ir_.number(resume_points_.size(), 32), frame_);
    if (why == Pause::Yield) set(has_yielded_, true);
    auto* leave = ir_.add_block();
    ir_.jump(leave);
    ir_.move_to(leave);
    set(has_paused_, true);
    ir_.jump(resume_points_[kFinished]);
    slots_.suspend();

    resume_points_.push_back(ir_.add_block());
    ir_.move_to(resume_points_.back());
    if (why == Pause::Yield || !schedule_.has_yields) return;
    auto* released = ir_.add_block();
    ir_.branch(barriers_hold_, leave, released);
    ir_.move_to(released);
  }

  Builder& ir_;
  const ptx::Program& program_;
  Schedule schedule_;
  Shapes shapes_;
  Slots slots_;
  GroupContext context_;
  Ir function_ = nullptr, blocks_ = nullptr, shared_stride_ = nullptr, frame_stride_ = nullptr,
     frame_ = nullptr;
  std::array<Ir, 3> first_block_{};
  Ir has_started_ = nullptr, has_paused_ = nullptr, has_yielded_ = nullptr,
     next_group_ = nullptr;  // variables
  Ir resumes_ = nullptr, barriers_hold_ = nullptr;
  std::vector<IrBlock> resume_points_;
};

}  // namespace

Schedule emit_kernel(Builder& ir, const char* name, const ptx::Program& program,
                     const Specialisation& specialisation) {
  return Scheduler(ir, program, specialisation).emit(name);
}

}  // namespace outspan::cpu

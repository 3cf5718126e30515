#include "device/cpu/scheduler.hpp"

#include "device/cpu/pass.hpp"
#include "device/cpu/runtime.hpp"

namespace outspan::cpu {
namespace {

class Scheduler {
public:
  Scheduler(Builder& ir, const char* name, const Pass& pass)
      : ir_(ir),
        pass_(pass),
        function_(ir.begin_function(name, 5)),
        common_(ir.variable(ir.integer_type(64, pass.common_bytes / 8))),
        failed_(ir.add_block()) {
    auto* entry = ir_.current_block();
    ir_.move_to(failed_);
    ir_.finish(word(0));
    ir_.move_to(entry);
  }

  void emit_one_pass() {
    auto* resumes =
        ir_.load(ir_.integer_type(32), ir_.offset(LLVMGetParam(function_, 1), offsetof(Gang, resumes)));
    ir_.finish(run(ir_.select(has(resumes, 1), word(kAsItPaused), word(kAtStart)), word(0), false));
  }

  /// If no group yielded in the last pass, all that are left stand at barriers.
  void emit_passes() {
    ir_.iterate(word(0), [&](Ir last) {
      auto* events = run(ir_.select(has(last, kHasRun), word(kAsItPaused), word(kAtStart)),
                         ir_.apply(LLVMAnd, last, kHasYielded), false);
      return std::pair(events, has(events, kHasPaused));
    });
    ir_.finish(word(kHasRun));
  }

  /// A phase that stays in shared memory takes a group through all blocks, which mostly have its masks and
  /// offsets in common.
  void emit_phases(const Phases& phases, bool has_yields) {
    auto *next = ir_.add_block(), *yielded = ir_.add_block(), *done = ir_.add_block();
    const auto go_on = [&](Ir events) {
      ir_.branch(has_yields ? has(events, kHasYielded) : ir_.number(0, 1), yielded, next);
    };
    const auto emit = [&](std::uint32_t resumption, ptx::ValueId barrier) {
      ir_.store(word(kNowhere), common_);
      go_on(run(word(resumption), word(0), !phases.after(barrier).touches_arrays));
    };
    emit(kAtStart, ptx::kNoValue);
    Builder::Cases cases;
    for (const auto& [resumption, barrier] : pass_.phases) {
      ir_.move_to(cases.emplace_back(resumption, ir_.add_block()).second);
      emit(resumption, barrier);
    }
    ir_.move_to(yielded);
    go_on(has_yields ? run(word(kAsItPaused), word(0), false) : nullptr);
    ir_.move_to(next);
    ir_.dispatch(ir_.load(ir_.integer_type(32), common_), cases, done);
    ir_.move_to(done);
    ir_.finish(word(kHasRun));
  }

private:
  Ir word(std::uint32_t value) { return ir_.number(value, 32); }
  Ir has(Ir events, std::uint32_t event) {
    return ir_.compare(LLVMIntNE, ir_.apply(LLVMAnd, events, event), 0UL);
  }

  Ir run(Ir resumption, Ir barriers_hold, bool by_groups) {
    std::vector<Ir> arguments(LLVMCountParams(function_));
    LLVMGetParams(function_, arguments.data());
    arguments.insert(arguments.end(), {common_, resumption, barriers_hold, word(by_groups ? 1 : 0)});
    auto* events = ir_.call_own(pass_.function, std::move(arguments));
    auto* onward = ir_.add_block();
    ir_.branch(has(events, kHasRun), onward, failed_, true);
    ir_.move_to(onward);
    return events;
  }

  Builder& ir_;
  const Pass& pass_;
  Ir function_, common_;
  IrBlock failed_;
};

}  // namespace

Schedule emit_kernel(Builder& ir, const char* name, const ptx::Program& program,
                     const Specialisation& specialisation) {
  auto schedule = plan_schedule(program, specialisation);
  const Phases phases(program, schedule.has_lone_blocks);
  const auto pass = emit_pass(ir, program, specialisation, schedule, phases);
  schedule.frame_bytes = pass.frame_bytes;
  Scheduler scheduler(ir, name, pass);
  if (schedule.has_phases) {
    scheduler.emit_phases(phases, schedule.has_yields);
  } else if (schedule.has_meetings || !schedule.pauses()) {
    scheduler.emit_one_pass();
  } else {
    scheduler.emit_passes();
  }
  return schedule;
}

}  // namespace outspan::cpu

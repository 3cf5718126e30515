#pragma once
#include "device/cpu/builder.hpp"
#include "device/cpu/phases.hpp"
#include "device/cpu/schedule.hpp"

namespace outspan::cpu {

/// Where a group goes on. Later numbers stand for the points at which groups pause.
enum Resumption : std::uint32_t {
  kAtStart,
  kNowhere,           ///< It has ended.
  kAsItPaused = ~0U,  ///< Each group where its frame says, but not from a barrier that begins a phase.
};

/// A function that visits each group of a gang once, and runs it until it ends or pauses. It is meant to be
/// inlined.
///
/// It takes the pointers of a KernelFunction, one to `common_bytes` that last from call to call, a
/// Resumption, whether barriers stay closed, and whether to visit one group in all blocks before the next
/// group, and not the groups in the order of their memory. It returns its Events, which include kHasPaused if
/// any group has. A group that reaches a phase leaves its Resumption in the first common word.
struct Pass {
  Ir function = nullptr;
  std::uint32_t frame_bytes = 0, common_bytes = 0;
  std::vector<std::pair<std::uint32_t, ptx::ValueId>> phases;  ///< Their Resumptions and barriers.
};

Pass emit_pass(Builder& ir, const ptx::Program& program, const Specialisation& specialisation,
               const Schedule& schedule, const Phases& phases);

}  // namespace outspan::cpu

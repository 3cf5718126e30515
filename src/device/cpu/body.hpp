#pragma once
#include <optional>

#include "device/cpu/memory.hpp"
#include "device/cpu/schedule.hpp"

namespace outspan::cpu {

/// Why a group hands its core to the next group.
enum class Pause : std::uint8_t {
  Barrier,
  Meeting,  ///< Until its Seat says otherwise.
  Yield,    ///< So that neighbours take their trips together.
  Wait,     ///< So that an awaited thread gets to run.
};

/// Emits the kernel for one group. Blocks run in their order, each under the mask of the lanes that reach
/// it, and a block that none reach is skipped together with its scope.
class Body {
public:
  /// Leaves the group and puts the builder where it resumes. It is told the operation that pauses, if any
  /// does.
  using Pauser = std::function<void(Pause, ptx::ValueId)>;

  Body(Builder& ir, Slots& slots, const ptx::Program& program, const Schedule& schedule, const Shapes& shapes,
       const Phases& phases, const GroupContext& context, Pauser pause);

  /// Starts with the lanes of `mask`, and ends where all of them have finished.
  void emit(Ir mask);

private:
  struct BlockState {
    IrBlock gate = nullptr, start = nullptr;
    std::optional<SlotId> arrivals;  ///< The lanes that have reached the block, where that must be known.
    ptx::BlockId mask_owner{};       ///< The block whose arrivals are this block's lanes when it runs.
  };

  void plan_masks();
  Ir lanes_in(ptx::BlockId id);
  void emit_block(ptx::BlockId id);
  void prepare_children(ptx::BlockId id, bool outside_loop);
  void emit_value(ptx::ValueId id);
  void meet(ptx::ValueId id);
  void shuffle(ptx::ValueId id);
  void stop_with_fault(ptx::ValueId id);
  void emit_edges(ptx::BlockId id);
  void follow(ptx::BlockId from, ptx::BlockId to, Ir lanes);
  void emit_back_edge(ptx::BlockId latch, Ir lanes);
  void copy_phis(ptx::BlockId from, ptx::BlockId to, Ir lanes);

  Builder& ir_;
  Slots& slots_;
  const ptx::Program& program_;
  const Schedule& schedule_;
  const Layout& layout_;
  const Shapes& shapes_;
  const GroupContext& context_;
  Pauser pause_;
  Values values_;
  Memory memory_;
  IdVector<ptx::BlockId, BlockState> blocks_;  // and one for the end
  Ir first_mask_ = nullptr;
};

}  // namespace outspan::cpu

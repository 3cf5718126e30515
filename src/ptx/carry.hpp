#pragma once
#include "ptx/program.hpp"

namespace outspan::ptx {

/// What must be kept for an outer loop to be run in spans, when it carries values from trip to trip or has
/// effects around it.
///
/// Each span runs the code ahead of the loop again, but only the first keeps its effects. Every span but the
/// last ends by saving each block's state, which the next restores. Only the last runs the code after the
/// loop, so it must hold the last trip of every thread. Each thread then computes exactly what it would have.
struct Carry {
  /// A register that is no counter.
  struct Slot {
    std::uint64_t source = 0;  ///< The `immediate` of its phi.
    unsigned bits = 0;
    unsigned bytes() const { return bits > 32 ? 8 : 4; }
  };

  Carry(const Program& program, LoopId id);

  /// Whether the site is ahead of the loop, and only the first span runs it.
  bool is_first_only(const Program& program, const Site& site) const;
  /// A block's state is a record for each thread, with x varying slowest, and then its shared memory. A
  /// record is the slots, and then the thread's local memory.
  std::uint64_t register_bytes() const;
  std::uint64_t thread_bytes(const Program& program) const;
  std::uint64_t block_bytes(const Program& program, const Launch& launch) const;

  LoopId loop;
  std::string obstacle;     ///< Why it cannot be done, as a clause; empty if it can.
  std::vector<Slot> slots;  ///< The widest first.
  bool keeps_shared = false, keeps_local = false;
  IdVector<BlockId, bool> is_ahead;  ///< Whether the block leads to the loop.
  /// The loads of arrays, ahead of the loop, that must give the same in every span.
  std::vector<SiteId> repeated_loads;
};

/// The parameter that points to the state of the grid's blocks, in their order.
ParameterSlot state_parameter(const Program& program);

/// The program that runs only the trips [Special::FirstTrip, Special::EndTrip) of the loop, with one more
/// parameter. The `binding` of the sites that reach the state follows those of the program's own.
Program resumable(Program program, LoopId loop);
/// The same for a native program. The parameter and the new sites are added to `model`.
Program resumable(Program native, Program& model, LoopId loop);

}  // namespace outspan::ptx

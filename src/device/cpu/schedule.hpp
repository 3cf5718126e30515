#pragma once
#include "device/cpu/layout.hpp"

namespace outspan::cpu {

/// How a kernel's groups take turns, and all that the caller of its KernelFunction must know.
struct Schedule {
  Layout layout;
  bool has_barriers = false, has_yields = false;
  /// Groups may wait for more than their block's next barrier. A gang is then one block, whose groups pause
  /// at their Seats, and the function returns after each pass over them.
  bool has_meetings = false;
  bool has_phases = false;      ///< See Phases.
  bool steps_together = false;  ///< Single threads yield at each volatile access to shared memory.
  /// A gang is one block: because neighbours in x are far apart in memory, or for the sake of the above.
  bool has_lone_blocks = false;
  std::uint32_t frame_bytes = 0, local_bytes = 0;  ///< For each group; all groups share one if none pauses.

  bool pauses() const { return has_barriers || has_yields || has_meetings; }
};

/// All but `frame_bytes`, which only the code's emission shows.
Schedule plan_schedule(const ptx::Program& program, const Specialisation& specialisation);

/// Whether the loop yields at the end of each trip.
bool yields(const ptx::Program& program, const ptx::Loop& loop);
/// Whether other groups run between its trips.
bool pauses_in(const ptx::Program& program, const ptx::Loop& loop);

}  // namespace outspan::cpu

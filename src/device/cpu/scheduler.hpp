#pragma once
#include "device/cpu/builder.hpp"
#include "device/cpu/layout.hpp"

namespace outspan::cpu {

/// What the caller of a KernelFunction must know.
struct Schedule {
  Layout layout;
  bool has_barriers = false, has_yields = false;
  bool waits = false;         ///< Threads may wait for one another, so blocks must not share a gang.
  bool crosses_rows = false;  ///< Neighbours in x may be far apart in memory, so a block should run alone.
  std::uint32_t frame_bytes = 0, local_bytes = 0;  ///< For each group; all groups share one if none pauses.

  bool pauses() const { return has_barriers || has_yields; }
};

/// Emits the KernelFunction `name`. It visits a gang's groups in the order of their memory, running each
/// until it ends or pauses, and repeats that while any has paused.
Schedule emit_kernel(Builder& ir, const char* name, const ptx::Program& program,
                     const Specialisation& specialisation);

}  // namespace outspan::cpu

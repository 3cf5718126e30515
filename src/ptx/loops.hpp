#pragma once
#include "ptx/program.hpp"

namespace outspan::ptx {

/// Whether `id` is the same in every trip of `loop`, wherever it is computed.
bool is_invariant(const Program& program, ValueId id, const Loop& loop);

/// One of the invariant values that are added to a counter in each trip.
struct StepTerm {
  ValueId value = kNoValue;  ///< May be wider than the counter; only its low bits count.
  bool subtracted = false;
};

/// The terms that each trip adds to a phi of the loop's header; nothing if it changes in another way.
std::optional<std::vector<StepTerm>> step_of(const Program& program, ValueId phi, const Loop& loop);

struct LoopExit {
  BlockId from = kNoBlock;
  bool stays_if = false;  ///< The value of the block's condition that keeps a thread in the loop.
};
std::vector<LoopExit> exits_of(const Program& program, const Loop& loop);

/// The source line of the loop's test.
std::uint32_t line_of(const Program& program, const Loop& loop);

/// Whether a counter's step depends on the size of the grid.
bool is_grid_stride(const Program& program, const Loop& loop);

/// Whether the loop seems to wait for another thread: it ends on a volatile read or on taking a lock.
bool is_waiting(const Program& program, const Loop& loop);

/// Whether the site is a compare-and-swap that is tried until it succeeds, and whose result serves nothing
/// else. That is how kernels write the atomics that GPUs lack.
bool is_retried_update(const Program& program, const Site& site);

}  // namespace outspan::ptx

#pragma once
#include "ptx/program.hpp"

namespace outspan::cpu {

/// A phase is the code from the kernel's start, or from a barrier, to the barriers that can come next.
///
/// If all threads of a gang are sure to go through the same phases, each phase can be a loop of its own over
/// the groups, and what the threads have in common is kept once and not for each group.
class Phases {
public:
  struct Phase {
    std::size_t values = 0;
    bool touches_arrays = false;
  };

  Phases(const ptx::Program& program, bool is_gang_one_block);

  /// Whether all threads that have not ended reach each barrier together, and the phases share little code.
  bool are_even() const { return are_even_; }
  /// Whether some threads may end while others go on to a barrier.
  bool has_early_exits() const { return has_early_exits_; }
  /// Whether all threads of the gang hold one value whenever they stand at a barrier.
  bool is_common(ptx::ValueId id) const { return spreads_[id] == Spread::Common; }
  /// Whether it depends on nothing else but the thread's place in its block.
  bool is_same_in_blocks(ptx::ValueId id) const { return spreads_[id] != Spread::Any; }
  /// `barrier` is kNoValue for the first phase.
  Phase after(ptx::ValueId barrier) const;

private:
  enum class Spread : std::uint8_t { Common, ByThread, Any };

  Spread derive(const ptx::Value& value) const;
  bool has_common_branches(ptx::BlockId begin, ptx::BlockId end) const;
  bool keeps_together(ptx::BlockId begin, ptx::BlockId end);
  bool is_reached_evenly(ptx::BlockId id);
  bool find_evenness();

  const ptx::Program& program_;
  bool is_gang_one_block_;
  IdVector<ptx::ValueId, Spread> spreads_;
  IdVector<ptx::BlockId, bool> leads_to_barrier_, is_checked_;
  bool has_early_exits_ = false, are_even_ = false;
};

}  // namespace outspan::cpu

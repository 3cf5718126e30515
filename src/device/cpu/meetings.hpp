#pragma once
#include <span>

#include "ptx/program.hpp"

namespace outspan::cpu {

/// Where a group that has paused at a meeting says what it brings, and finds what it gets.
struct Seat {
  ptx::ValueId awaited = ptx::kNoValue;  ///< The group goes on once this is kNoValue again.
  std::uint32_t has_ended = 0;
  std::array<std::uint32_t, 3> operands{};
  std::uint32_t result = 0;
};

/// The barriers of one block, and the meetings of its warps if each group is a single thread.
class Meetings {
public:
  Meetings(const ptx::Program& program, unsigned groups, bool has_single_threads);

  Seat* seats() { return seats_.data(); }
  bool have_all_ended() const;
  /// Releases those for whom everyone has come, and tells whether there were any. Threads that have ended are
  /// not waited for. With `is_last_resort`, neither are the absent lanes of a warp.
  bool hold(bool is_last_resort);
  /// A meeting that someone waits at; there must be one.
  ptx::ValueId first_awaited() const;

private:
  struct NumberedBarrier {
    std::uint32_t arrived = 0;  ///< Threads.
    std::uint32_t waiting = 0;  ///< A bit for each warp.
  };

  std::span<Seat> warp(std::size_t index);
  bool hold_in_warp(std::span<Seat> lanes, bool is_last_resort) const;
  bool hold_whole_barrier();
  bool hold_numbered_barrier(std::size_t warp_index);

  const ptx::Program* program_;
  std::vector<Seat> seats_;
  std::size_t seats_per_warp_;
  std::array<NumberedBarrier, 16> barriers_{};
};

}  // namespace outspan::cpu

#pragma once
#include <atomic>
#include <map>
#include <mutex>

#include "device/cpu/runtime.hpp"

namespace outspan::cpu {

/// Collects what one piece prints. Safe to use from any thread.
class Console {
public:
  bool is_full() const { return is_full_.load(std::memory_order_relaxed); }
  /// The text of one call, by a thread of the gang that starts at this block.
  void add(const Dim3& first_block, std::string_view text);
  /// Gang after gang, in the order of their blocks.
  Printed take();

private:
  std::mutex mutex_;
  std::map<Dim3, std::string> texts_;  // by z, y and x
  std::uint64_t bytes_ = 0;
  std::atomic<bool> is_full_ = false;
};

/// Does an Op::Print for each lane in `mask`. Its operands are in `first`, `second` and `third`, and
/// its results replace `first`; all are 64 bits wide. It never fails, and returns 1.
std::uint32_t print_lanes(Gang* gang, std::uint32_t needs_results, Mask mask, Exchange* exchange) noexcept;

}  // namespace outspan::cpu

#pragma once
#include <deque>

#include "base/pages.hpp"
#include "plan/step_list.hpp"

namespace outspan {

/// Pages of several arrays.
using PageSet = std::map<ArrayId, Region>;

std::uint64_t bytes_of(const PageSet& pages);
/// The pages in which a process with this much host memory holds `bytes`, unless that is too wasteful: with
/// the gaps of strips, and with long ranges rounded to what may be huge pages.
Region generous_pages(const Region& bytes, std::uint64_t array_bytes, std::uint64_t host_bytes);
/// How much passes through such a process at a time, so that several transfers are under way. A power of two.
std::uint64_t window_bytes(std::uint64_t host_bytes);

/// Knows which pages take up one process's host memory, and which should go when there is no room for more.
class HostCache {
public:
  explicit HostCache(std::uint64_t capacity) : capacity_(capacity), spare_(capacity) {}

  /// They count as the most recently used. Returns those that were not there yet.
  PageSet admit(const PageSet& wanted);
  /// Removes and returns what has to go for the latest admission to fit. Pass the steps to `give_back`.
  PageSet choose_victims();
  /// Returns how many bytes it had.
  std::uint64_t remove(ArrayId array);
  /// The pages are there, and stay until each such call is undone, or their array is removed.
  void pin(ArrayId array, const Region& pages);
  void unpin(ArrayId array, const Region& pages);
  /// What must be there at once for `wanted` to be.
  std::uint64_t bytes_with_pinned(const PageSet& wanted) const;

  /// So many bytes are free once `step` has finished.
  void give_back(StepId step, std::uint64_t bytes, const StepList& steps);
  /// Returns the steps that the use of so many more bytes must wait for.
  std::vector<StepId> take(std::uint64_t bytes, const StepList& steps);

  /// Until it is called with none, these arrays are gone through in an order that will be repeated. The pages
  /// that were used last are then those that are needed latest.
  void expect_cycle(std::vector<ArrayId> arrays) { cycle_ = std::move(arrays), cycle_start_ = clock_; }

  std::uint64_t bytes() const { return bytes_; }
  std::uint64_t peak_bytes() const { return peak_bytes_; }

private:
  struct Run {
    std::uint64_t end = 0, used = 0;
  };
  using Pin = std::pair<Region, std::uint64_t>;  ///< Pages, and how often they were pinned together.
  struct ArrayPages {
    std::map<std::uint64_t, Run> runs;  ///< By where they begin. None is pinned.
    Region pinned;
    std::vector<Pin> pins;  ///< What makes that up.
  };

  /// Takes `range` out of the runs, and adds what it lacked to `fresh`.
  static void carve(ArrayPages& array, ByteRange range, Region& fresh);
  std::pair<int, std::uint64_t> rank(ArrayId array, const Run& run) const;
  void collect(const StepList& steps);

  std::uint64_t capacity_, spare_, bytes_ = 0, pinned_bytes_ = 0, peak_bytes_ = 0;
  std::uint64_t clock_ = 0, cycle_start_ = 0;  // Time is counted in admitted bytes.
  std::vector<ArrayId> cycle_;
  std::map<ArrayId, ArrayPages> arrays_;
  std::deque<std::pair<StepId, std::uint64_t>> being_freed_;
  std::uint64_t overdrawn_ = 0;
};

}  // namespace outspan

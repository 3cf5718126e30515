#pragma once
#include <chrono>
#include <set>

#include "plan/planner.hpp"

namespace outspan {

/// Remembers every launch: what it followed, where it ran and for how long. It grows with the launches, so a
/// context keeps one only when asked.
class Journal {
public:
  struct Entry {
    std::string kernel;
    /// The latest launches whose bytes it reads or overwrites, by their places in the journal.
    std::set<std::size_t> parents;
    std::set<std::pair<WorkerId, std::uint32_t>> devices;  ///< Each by its place among its worker's.
    std::uint64_t pieces = 0;
    /// From when each piece had its bytes until it ended, summed. The first includes making machine code.
    std::chrono::nanoseconds running{};
  };

  void name(KernelId kernel, std::string name) { names_[kernel] = std::move(name); }
  void add(const Operation& launch);
  /// Any step may be passed.
  void time(StepId step, std::chrono::nanoseconds running);
  void forget(ArrayId array) { uses_.erase(array); }

  const std::vector<Entry>& entries() const { return entries_; }

private:
  /// What a launch did to bytes that no later one has written.
  struct Use {
    std::size_t launch = 0;
    Region reads, writes;
  };

  std::vector<Entry> entries_;
  std::map<KernelId, std::string> names_;
  std::map<ArrayId, std::vector<Use>> uses_;
  std::map<StepId, std::size_t> running_;
};

}  // namespace outspan

#pragma once
#include <map>
#include <unordered_set>

#include "plan/step.hpp"

namespace outspan {

using StepSet = std::unordered_set<StepId>;

/// For each byte of some memory: the last step that wrote it, and those that have read it since.
class AccessHistory {
public:
  /// Adds to `after` the unfinished steps that the access must wait for.
  void record(ByteRange range, bool writes, StepId step, const StepSet& unfinished,
              std::vector<StepId>& after);

private:
  struct Accesses {
    std::uint64_t end = 0;
    std::optional<StepId> writer;
    std::vector<StepId> readers;
  };
  using Entries = std::map<std::uint64_t, Accesses>;
  Entries::iterator split_at(std::uint64_t offset);
  void forget_finished(const StepSet& unfinished);

  Entries entries_;
  std::size_t size_to_tidy_at_ = 0;
};

/// All of a history that stands for something other than memory.
inline constexpr ByteRange kOneByte{0, 1};

/// Numbers steps, and derives their prerequisites from the bytes that they touch. A strip counts with its
/// gaps.
class StepList {
public:
  /// See Cluster::is_serial.
  explicit StepList(bool is_serial = false) : is_serial_(is_serial) {}

  struct Access {
    AccessHistory& history;
    Region bytes;
    bool writes = false;
  };

  StepId add(WorkerId executor, step::Action action, const std::vector<Access>& accesses,
             std::vector<StepId> after = {});
  /// It goes with the next step.
  void note(const MemoryLevel& level) { levels_.push_back(level); }
  /// Hands over the steps that have been added since the last call, at the end of `steps`.
  void move_to(Steps& steps);
  /// Adds those to `steps`, and then the conclusion of them all.
  Steps conclude(const std::vector<Access>& accesses, Steps steps = {});

  void finish(StepId step) { unfinished_.erase(step); }
  bool is_finished(StepId step) const { return !unfinished_.contains(step); }

private:
  bool is_serial_;
  Steps steps_;
  std::vector<MemoryLevel> levels_;
  StepSet unfinished_;
  StepId next_{};
};

}  // namespace outspan

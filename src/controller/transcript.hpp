#pragma once
#include <map>

#include "base/ids.hpp"
#include "base/printed.hpp"

namespace outspan {

/// Writes what kernels print to this process's standard output, in the order of their steps, and tells on
/// stderr when some is missing.
class Transcript {
public:
  /// A step that may print. Ids ascend, and `launch` counts from 1.
  void expect(StepId step, std::uint64_t launch);
  /// Both ignore any other step.
  void add(StepId step, const Printed& printed);
  void finish(StepId step);

  bool is_complete() const { return entries_.empty(); }
  /// Writes what it has, as the steps before that will never finish.
  void give_up();

private:
  struct Entry {
    std::uint64_t launch = 0;
    Printed printed;
    bool is_finished = false;
  };

  void write_first();

  std::map<StepId, Entry> entries_;
  std::uint64_t held_bytes_ = 0, last_cut_launch_ = 0;
};

}  // namespace outspan

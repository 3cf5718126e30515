#pragma once
#include <deque>
#include <unordered_map>

#include "plan/step.hpp"

namespace outspan {

/// Decides when each step may be handed to its executor. A worker orders its own steps, so a step waits here
/// only until those are handed over, and until its prerequisites in other processes have finished.
class StepGraph {
public:
  void add(Step step);
  /// The next step to hand over, or null. It lives until it is finished.
  Step* next();
  const Step& step(StepId id) const { return nodes_.at(id).step; }
  Step finish(StepId id);

  bool is_handed_to(WorkerId worker, StepId id) const;
  /// In ascending order.
  std::vector<StepId> handed_to(WorkerId worker) const;
  /// The number of unfinished steps.
  std::size_t size() const { return nodes_.size(); }

private:
  struct Node {
    Step step;
    std::size_t awaited = 0;
    bool is_handed_over = false;
    std::vector<StepId> await_handover, await_finish;
  };
  void notify(const std::vector<StepId>& waiting);

  std::unordered_map<StepId, Node> nodes_;
  std::deque<StepId> ready_;
};

}  // namespace outspan

#include "controller/step_graph.hpp"

#include <algorithm>

namespace outspan {

void StepGraph::add(Step step) {
  Node node{std::move(step)};
  const auto id = node.step.id;
  for (const auto prerequisite : node.step.after) {
    const auto found = nodes_.find(prerequisite);
    if (found == nodes_.end()) continue;
    auto& earlier = found->second;
    const bool is_same_worker =
        earlier.step.executor == node.step.executor && node.step.executor != kController;
    if (is_same_worker && earlier.is_handed_over) continue;
    (is_same_worker ? earlier.await_handover : earlier.await_finish).push_back(id);
    ++node.awaited;
  }
  if (node.awaited == 0) ready_.push_back(id);
  nodes_.emplace(id, std::move(node));
}

void StepGraph::notify(const std::vector<StepId>& waiting) {
  for (const auto id : waiting) {
    if (--nodes_.at(id).awaited == 0) ready_.push_back(id);
  }
}

Step* StepGraph::next() {
  if (ready_.empty()) return nullptr;
  auto& node = nodes_.at(ready_.front());
  ready_.pop_front();
  node.is_handed_over = true;
  notify(node.await_handover);
  return &node.step;
}

Step StepGraph::finish(StepId id) {
  auto node = std::move(nodes_.at(id));
  nodes_.erase(id);
  notify(node.await_finish);
  return std::move(node.step);
}

bool StepGraph::is_handed_to(WorkerId worker, StepId id) const {
  const auto found = nodes_.find(id);
  return found != nodes_.end() && found->second.is_handed_over && found->second.step.executor == worker;
}

std::vector<StepId> StepGraph::handed_to(WorkerId worker) const {
  std::vector<StepId> steps;
  for (const auto& [id, node] : nodes_) {
    if (is_handed_to(worker, id)) steps.push_back(id);
  }
  std::ranges::sort(steps);
  return steps;
}

}  // namespace outspan

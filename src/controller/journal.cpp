#include "controller/journal.hpp"

namespace outspan {

void Journal::add(const Operation& launch) {
  const auto place = entries_.size();
  auto& entry = entries_.emplace_back();
  for (const auto& step : launch.steps) {
    const auto* run = std::get_if<step::Run>(&step.action);
    if (run == nullptr) continue;
    entry.kernel = names_.at(run->launch.kernel);
    entry.devices.emplace(step.executor, run->device);
    ++entry.pieces;
    running_[step.id] = place;
  }
  for (const auto& [array, own] : launch.effects) {
    auto& uses = uses_[array];
    const auto touched = own.touched();
    for (auto& earlier : uses) {
      if (touched.overlaps(earlier.writes) || own.writes.overlaps(earlier.reads))
        entry.parents.insert(earlier.launch);
      earlier.reads.remove(own.writes);
      earlier.writes.remove(own.writes);
    }
    std::erase_if(uses, [](const Use& use) { return use.reads.empty() && use.writes.empty(); });
    uses.push_back({place, own.reads, own.writes});
  }
}

void Journal::time(StepId step, std::chrono::nanoseconds running) {
  if (const auto piece = running_.extract(step)) entries_[piece.mapped()].running += running;
}

}  // namespace outspan

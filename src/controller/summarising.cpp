// How a context gets the summaries of index arrays.
#include "controller/context.hpp"

namespace outspan {

SummaryPtr Context::summarise(const Indices& indices) {
  auto lock = enter();
  if (auto kept = planner_.summary(indices)) return kept;
  std::map<StepId, std::vector<Extent>> scans;
  const auto plan = [&](Planner& planner) {
    if (!leases_.contains(indices.array))
      throw ArgumentError(
          "An array was freed while a launch that reads it was being made. Free it afterwards.");
    auto operation = planner.summarise(indices);
    for (const auto& step : operation.steps) {
      if (const auto* order = std::get_if<step::Summarise>(&step.action)) scans[step.id] = order->granules;
    }
    return operation;
  };
  const auto operation = add(lock, plan);
  dispatcher_.hold(operation);
  advance();
  const auto give_up = [&] {
    dispatcher_.release(operation, [this, scans] {
      for (const auto& [step, granules] : scans) dispatcher_.take_answer(step);
    });
    advance();
  };
  try {
    wait(lock, [&] { return dispatcher_.is_due(operation); });
    if (!will_retry(operation)) ledger_.check(operation);
  } catch (...) {
    if (!is_closed_) give_up();
    throw;
  }
  if (will_retry(operation)) return give_up(), lock.unlock(), summarise(indices);
  std::vector<Extremes> all(indices.granules());
  for (const auto& [step, granules] : scans) {
    const auto answer = dispatcher_.take_answer(step);
    std::size_t next = 0;
    for (const auto [begin, end] : granules) {
      for (auto granule = begin; granule < end; ++granule) all[granule] = answer.extremes.at(next++);
    }
  }
  dispatcher_.release(operation);
  advance();
  return planner_.keep_summary(indices, operation, all);
}

}  // namespace outspan

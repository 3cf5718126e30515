// The planner's steps for the files that the program loads and saves.
#include "plan/planner.hpp"

namespace outspan {

Operation Planner::offer_input(const step::OpenInput& order) {
  if (!cluster_.shares_memory() && residency_.keeps_file(order.array)) {
    for (const auto worker : placement_.living()) residency_.open_file(worker, order);
  }
  return conclude({});
}

bool Planner::is_worth_offering(std::uint64_t bytes) const {
  constexpr std::uint64_t kLargeFile = 8 << 20;
  return !cluster_.shares_memory() && bytes > std::min(kLargeFile, window_bytes(cluster_.controller_bytes));
}

Operation Planner::offer_output(const step::OpenOutput& order) {
  writers_[order.file];
  for (const auto worker : placement_.living()) steps_.add(worker, order, {});
  return conclude({});
}

Operation Planner::save(ArrayId array, ByteRange range, step::FileId file, std::uint64_t shift) {
  std::map<WorkerId, Region> shares;
  Region rest(range);
  if (const auto writers = writers_.find(file); writers != writers_.end()) {
    for (const auto worker : writers->second)
      rest.remove(shares[worker] = residency_.held_by(worker, array,
                                                      rest - residency_.in_memory(kController, array, rest)));
  }
  shares[kController] = std::move(rest);
  std::erase_if(shares, [](const auto& share) { return share.second.empty(); });
  HostBudget::Claims claims;
  for (const auto& [process, bytes] : shares) residency_.add_claims(claims, process, array, {.reads = bytes});
  budget_.claim(claims);
  placement_.policy().use_on_host(array, false);
  for (const auto& [process, bytes] : shares) {
    // What is at hand goes first, before the rest pushes it out.
    const auto at_hand =
        budget_.is_tight(cluster_.host_of(process)) ? residency_.in_memory(process, array, bytes) : Region();
    for (const auto& part : {at_hand, bytes - at_hand}) {
      for (const auto& window : residency_.in_windows(process, part))
        on_host(process, step::WriteFile{{array, window.strips()}, file, shift},
                {{array, {.reads = window}}});
    }
  }
  // Workers sync within the operation, so that it fails if they do.
  Steps steps;
  steps_.move_to(steps);
  std::vector<StepId> writes(steps.size());
  std::ranges::transform(steps, writes.begin(), &Step::id);
  for (const auto worker : std::views::keys(shares)) {
    if (worker == kController) continue;
    steps_.add(worker, step::CloseOutput{file}, {}, writes);
    std::erase(writers_.at(file), worker);
  }
  return conclude({{array, {.reads = range}}}, {}, std::move(steps));
}

Operation Planner::close_output(step::FileId file, std::vector<StepId> after) {
  steps_.add(kController, step::CloseOutput{file}, {}, std::move(after));
  return conclude({});
}

Operation Planner::withdraw_output(step::FileId file) {
  if (const auto writers = writers_.extract(file)) {
    for (const auto worker : writers.mapped()) steps_.add(worker, step::CloseOutput{file}, {});
  }
  return conclude({});
}

}  // namespace outspan

// The planner's summaries of index arrays.
#include <algorithm>

#include "plan/planner.hpp"

namespace outspan {
namespace {

/// A program that launches on ever new slices must still run in constant memory.
constexpr std::size_t kMostSummaries = 256;

}  // namespace

SummaryPtr Planner::summary(const Indices& indices) const {
  const auto found = summaries_.find(indices);
  return found == summaries_.end() ? nullptr : found->second.summary;
}

Operation Planner::summarise(const Indices& indices) {
  const auto all = indices.bytes_of({0, indices.granules()});
  const auto shares = placement_.apportion(indices.array, all);
  const auto scan_of = [&](const Region& bytes) {
    std::pair<step::Summarise, ArrayFootprint> scan{{indices}, {}};
    for (const auto range : bytes.ranges()) {
      const auto granules = indices.starting_in(range);
      if (granules.size() == 0) continue;
      scan.first.granules.push_back(granules);
      scan.second.reads.add(indices.bytes_of(granules));
    }
    return scan;
  };
  HostBudget::Claims claims;
  for (const auto& [worker, held] : shares)
    residency_.add_claims(claims, worker, indices.array, scan_of(held).second);
  budget_.claim(claims);
  for (const auto& [worker, held] : shares) {
    for (const auto& window : residency_.in_windows(worker, held)) {
      const auto [order, footprint] = scan_of(window);
      if (!order.granules.empty()) on_host(worker, order, {{indices.array, footprint}});
    }
  }
  statistics_.bytes_summarised += indices.count * indices.bytes;
  auto operation = conclude({{indices.array, {.reads = all}}});
  if (summaries_.size() >= kMostSummaries)
    summaries_.erase(
        std::ranges::min_element(summaries_, {}, [](const auto& entry) { return entry.second.operation; }));
  summaries_.try_emplace(indices, KeptSummary{operation.steps.back().id});
  return operation;
}

/// An entry that is older than the operation has seen no write since, so it stands for the same bytes.
SummaryPtr Planner::keep_summary(const Indices& indices, StepId operation,
                                 const std::vector<Extremes>& granules) {
  const auto found = summaries_.find(indices);
  const bool is_current = found != summaries_.end() && found->second.operation <= operation;
  if (is_current && found->second.summary) return found->second.summary;
  auto summary = std::make_shared<const IndexSummary>(indices, granules, raw(operation));
  if (is_current) found->second.summary = summary;
  return summary;
}

void Planner::forget_summaries(ArrayId array, ByteRange written) {
  if (written.empty()) return;
  for (auto entry = summaries_.lower_bound({array, 0, 0});
       entry != summaries_.end() && entry->first.array == array;) {
    const auto& indices = entry->first;
    entry = indices.bytes_of({0, indices.granules()}).overlaps(written) ? summaries_.erase(entry)
                                                                        : std::next(entry);
  }
}

}  // namespace outspan

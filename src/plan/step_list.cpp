#include "plan/step_list.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace outspan {

/// Returns the first entry that starts at or after `offset`.
AccessHistory::Entries::iterator AccessHistory::split_at(std::uint64_t offset) {
  const auto next = entries_.lower_bound(offset);
  if (next == entries_.begin() || std::prev(next)->second.end <= offset) return next;
  auto& head = std::prev(next)->second;
  const auto tail = entries_.emplace_hint(next, offset, head);
  head.end = offset;
  return tail;
}

void AccessHistory::forget_finished(const StepSet& unfinished) {
  std::erase_if(entries_, [&](const auto& entry) {
    const auto& [end, writer, readers] = entry.second;
    const auto is_unfinished = [&](StepId step) { return unfinished.contains(step); };
    return !(writer && is_unfinished(*writer)) && std::ranges::none_of(readers, is_unfinished);
  });
  size_to_tidy_at_ = 2 * entries_.size() + 16;
}

void AccessHistory::record(ByteRange range, bool writes, StepId step, const StepSet& unfinished,
                           std::vector<StepId>& after) {
  if (entries_.size() >= size_to_tidy_at_) forget_finished(unfinished);
  split_at(range.end);
  auto entry = split_at(range.begin);
  for (auto at = range.begin; at < range.end; ++entry) {
    if (entry == entries_.end() || entry->first > at) {
      const auto end = entry == entries_.end() ? range.end : std::min(range.end, entry->first);
      entry = entries_.emplace_hint(entry, at, Accesses{end});
    }
    auto& [end, writer, readers] = entry->second;
    at = end;
    if (writer) after.push_back(*writer);
    if (writes) {
      after.insert(after.end(), readers.begin(), readers.end());
      continue;
    }
    if (std::has_single_bit(readers.size()))
      std::erase_if(readers, [&](StepId old) { return !unfinished.contains(old); });
    readers.push_back(step);
  }
  if (!writes) return;
  entries_.erase(entries_.lower_bound(range.begin), entry);
  entries_.emplace(range.begin, Accesses{range.end, step});
}

StepId StepList::add(WorkerId executor, step::Action action, const std::vector<Access>& accesses,
                     std::vector<StepId> after) {
  const auto id = std::exchange(next_, successor(next_));
  unfinished_.insert(id);
  for (const auto& [history, bytes, writes] : accesses) {
    for (const auto range : bytes.hulls()) history.record(range, writes, id, unfinished_, after);
  }
  if (is_serial_ && id != StepId{}) after.push_back(StepId{raw(id) - 1});
  std::ranges::sort(after);
  after.erase(std::unique(after.begin(), after.end()), after.end());
  std::erase_if(after, [&](StepId earlier) { return earlier == id || is_finished(earlier); });
  steps_.push_back({id, executor, std::move(after), std::move(action), false, std::exchange(levels_, {})});
  return id;
}

void StepList::move_to(Steps& steps) {
  std::ranges::move(steps_, std::back_inserter(steps));
  steps_.clear();
}

Steps StepList::conclude(const std::vector<Access>& accesses, Steps steps) {
  move_to(steps);
  std::vector<StepId> own(steps.size());
  std::ranges::transform(steps, own.begin(), &Step::id);
  add(kController, step::Conclude{}, accesses, std::move(own));
  move_to(steps);
  return steps;
}

}  // namespace outspan

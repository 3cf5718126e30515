// Which entries of a record must run again.
#include "recovery/record.hpp"

namespace outspan {
namespace {

using Edges = std::map<ArrayId, std::set<ArrayId>>;

std::set<ArrayId> reached_from(std::set<ArrayId> start, const Edges& edges) {
  for (std::vector next(start.begin(), start.end()); !next.empty();) {
    const auto found = edges.find(next.back());
    next.pop_back();
    if (found == edges.end()) continue;
    std::ranges::copy_if(found->second, std::back_inserter(next),
                         [&](ArrayId array) { return start.insert(array).second; });
  }
  return start;
}

bool is_owed(const Record::Entry& entry, const std::set<std::uint64_t>& launches) {
  if (const auto* calls = std::get_if<Record::Calls>(&entry.action)) {
    const auto first = launches.lower_bound(calls->first_number);
    return first != launches.end() && *first < calls->first_number + calls->order.size();
  }
  const auto* deed = std::get_if<Record::Deed>(&entry.action);
  return deed != nullptr && deed->is_owed && deed->is_owed();
}

}  // namespace

/// The arrays that must be made afresh for an entry to run again: all but those that it can read as they are.
std::vector<ArrayId> Record::needs_of(std::size_t index, const std::set<ArrayId>& spoilt) const {
  std::vector<ArrayId> needs;
  for (const auto& use : entries_[index].uses) {
    const auto& history = arrays_.at(use.array);
    if (history.written_until > first_position_ + index || history.is_freed || spoilt.contains(use.array))
      needs.push_back(use.array);
  }
  return needs;
}

Record::Replay Record::replay(const std::set<ArrayId>& spoilt, const std::set<std::uint64_t>& launches,
                              std::set<ArrayId> hopeless) {
  for (auto& [array, history] : arrays_) enter_fresh(array, history);
  Edges needs, needed_by;
  const auto link = [&](ArrayId from, ArrayId to) { needs[from].insert(to), needed_by[to].insert(from); };
  auto wanted = spoilt;
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    const auto own = needs_of(i, spoilt);
    for (const auto [array, writes] : entries_[i].uses) {
      for (const auto other : writes ? own : std::vector<ArrayId>()) link(array, other);
    }
    if (const auto* image = std::get_if<ImagePtr>(&entries_[i].action);
        image != nullptr && !(*image)->is_whole())
      hopeless.insert(entries_[i].uses.front().array);
  }
  // What rests on chance must agree, so it is all computed again or none of it.
  for (const auto array : chancy_) link(array, *chancy_.begin()), link(*chancy_.begin(), array);
  for (const auto& [array, history] : arrays_) {
    if (history.is_abandoned || !history.image->is_whole()) hopeless.insert(array);
  }

  // Files are opened only when they turn out to be needed, and may then turn out to be gone.
  while (true) {
    hopeless = reached_from(std::move(hopeless), needed_by);
    const auto is_hopeless = [&](ArrayId array) { return hopeless.contains(array); };
    std::vector<bool> runs(entries_.size());
    for (std::size_t i = 0; i < entries_.size(); ++i) {
      if (!is_owed(entries_[i], launches)) continue;
      const auto own = needs_of(i, spoilt);
      runs[i] = std::ranges::none_of(own, is_hopeless);
      if (runs[i]) wanted.insert(own.begin(), own.end());
    }
    std::erase_if(wanted, is_hopeless);
    Replay replay{reached_from(std::exchange(wanted, spoilt), needs)};
    for (const auto array : replay.arrays) {
      const auto& origin = arrays_.at(array).birth.origin;
      if (origin && !replay.sources.emplace(array, origin->open()).first->second) hopeless.insert(array);
    }
    if (std::ranges::any_of(replay.arrays, is_hopeless)) continue;
    const auto is_made = [&](const Use& use) { return use.writes && replay.arrays.contains(use.array); };
    for (std::size_t i = 0; i < entries_.size(); ++i) {
      if (runs[i] || std::ranges::any_of(entries_[i].uses, is_made)) replay.entries.push_back(&entries_[i]);
    }
    return replay;
  }
}

}  // namespace outspan

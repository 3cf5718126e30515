#include "plan/directory.hpp"

namespace outspan {

Directory::Entries::iterator Directory::split_at(std::uint64_t offset) {
  const auto around = std::prev(entries_.upper_bound(offset));
  return around->first == offset ? around : entries_.emplace_hint(std::next(around), offset, around->second);
}

void Directory::join(Entries::iterator first, Entries::iterator last) {
  const auto end = std::next(last);
  for (auto entry = first == entries_.begin() ? std::next(first) : first; entry != end;)
    entry = entry->second == std::prev(entry)->second ? entries_.erase(entry) : std::next(entry);
}

void Directory::add(WorkerId worker, const Region& bytes) {
  for (const auto range : bytes.hulls()) {
    const auto first = split_at(range.begin), last = split_at(range.end);
    for (auto entry = first; entry != last; ++entry) {
      auto& workers = entry->second;
      if (const auto place = std::ranges::lower_bound(workers, worker);
          place == workers.end() || *place != worker)
        workers.insert(place, worker);
    }
    join(first, last);
  }
}

void Directory::clear(const Region& bytes) {
  for (const auto& strip : bytes.strips()) {
    if (strip.rows > 1) continue;  // Its gaps may still be held.
    const auto first = split_at(strip.hull().begin), last = split_at(strip.hull().end);
    entries_.erase(std::next(first), last);
    first->second.clear();
    join(first, last);
  }
}

std::vector<WorkerId> Directory::holders(const Region& bytes) const {
  std::vector<WorkerId> workers;
  for (const auto range : bytes.hulls()) {
    for (auto entry = std::prev(entries_.upper_bound(range.begin));
         entry != entries_.end() && entry->first < range.end; ++entry)
      workers.insert(workers.end(), entry->second.begin(), entry->second.end());
  }
  std::ranges::sort(workers);
  workers.erase(std::unique(workers.begin(), workers.end()), workers.end());
  return workers;
}

}  // namespace outspan

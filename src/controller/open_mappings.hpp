#pragma once
#include <list>
#include <set>

#include "plan/planner.hpp"

namespace outspan {

/// The bytes that the program uses in the controller's memory at any time, without telling the planner.
class OpenMappings {
public:
  struct Entry {
    ArrayId array{};
    ArrayFootprint footprint;  ///< It reads all its bytes, and writes all or none.
  };
  using Id = std::list<Entry>::const_iterator;

  Id add(Entry entry) { return entries_.insert(entries_.end(), std::move(entry)); }
  void remove(Id id) { entries_.erase(id); }

  bool empty() const { return entries_.empty(); }
  bool has(ArrayId array) const { return std::ranges::count(entries_, array, &Entry::array) > 0; }
  std::set<ArrayId> arrays() const {
    const auto all = entries_ | std::views::transform(&Entry::array);
    return {all.begin(), all.end()};
  }
  /// One that writes what `footprint` uses or reads what it writes, or else null.
  const Entry* in_conflict(ArrayId array, const ArrayFootprint& footprint) const {
    const auto found = std::ranges::find_if(entries_, [&](const Entry& own) {
      return own.array == array && (footprint.writes.overlaps(own.footprint.reads) ||
                                    footprint.reads.overlaps(own.footprint.writes));
    });
    return found == entries_.end() ? nullptr : &*found;
  }

private:
  std::list<Entry> entries_;
};

}  // namespace outspan

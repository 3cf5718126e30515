#pragma once
#include <map>
#include <vector>

#include "base/ids.hpp"
#include "base/region.hpp"

namespace outspan {

/// Which workers may have which bytes of one array, so that planning a piece need not ask them all. It may
/// name too many, never too few.
class Directory {
public:
  void add(WorkerId worker, const Region& bytes);
  /// No worker has these any more.
  void clear(const Region& bytes);
  /// Ascending.
  std::vector<WorkerId> holders(const Region& bytes) const;

private:
  using Entries = std::map<std::uint64_t, std::vector<WorkerId>>;  // each holds up to the next

  Entries::iterator split_at(std::uint64_t offset);
  /// Joins equal neighbours from `first` to `last`, and the one before.
  void join(Entries::iterator first, Entries::iterator last);

  Entries entries_{{0, {}}};
};

}  // namespace outspan

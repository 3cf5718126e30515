#pragma once
#include <map>

#include "base/region.hpp"
#include "plan/cluster.hpp"

namespace outspan {

/// Accounts for the host memory that each process has touched. Shared memory never refuses a page, so
/// without this the first sign of too much would be the kernel killing a process.
class HostBudget {
public:
  /// For each process, by array.
  using Claims = std::map<WorkerId, std::map<ArrayId, Region>>;

  explicit HostBudget(const Cluster& cluster) : cluster_(cluster) {}

  /// Throws as `claim` would, and grants nothing.
  void check(const Claims& claims) { totals_with(claims); }
  /// Grants all of `claims`, or throws CapacityError and grants none.
  void claim(const Claims& claims);
  void release(ArrayId array);
  std::uint64_t bytes(WorkerId process) const;
  std::uint64_t peak_bytes(WorkerId process) const;

private:
  struct Account {
    std::map<ArrayId, Region> touched;
    std::uint64_t bytes = 0, peak_bytes = 0;
  };

  std::map<WorkerId, std::uint64_t> totals_with(const Claims& claims);

  const Cluster& cluster_;
  std::map<WorkerId, Account> accounts_;
};

}  // namespace outspan

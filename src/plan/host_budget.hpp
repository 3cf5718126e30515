#pragma once
#include "plan/host_cache.hpp"

namespace outspan {

/// A process should take disk space for these pages before an operation is planned.
struct NeedsDisk : std::exception {
  NeedsDisk(WorkerId who, PageSet lacking) : process(who), pages(std::move(lacking)) {}
  WorkerId process;
  PageSet pages;
};

/// Accounts for all the pages that each process has touched. Once those exceed its host memory, all that it
/// has written must have room on its disk before any step counts on that, so a full disk loses nothing.
class HostBudget {
public:
  struct Claim {
    Region touched, written;
  };
  /// For each process, by array.
  using Claims = std::map<WorkerId, std::map<ArrayId, Claim>>;

  explicit HostBudget(const Cluster& cluster) : cluster_(cluster) {}

  /// Throws as `claim` would, and grants nothing.
  void check(const Claims& claims);
  /// Grants all of `claims`, or throws NeedsDisk and grants none.
  void claim(const Claims& claims);
  void reserved(WorkerId process, ArrayId array, const Region& pages);
  void release(ArrayId array);

  /// Whether the process has touched more than it can hold, or would have with `claims`.
  bool is_tight(WorkerId process, const Claims& claims = {}) const;

private:
  struct Account {
    PageSet touched, reserved, unreserved;
    std::uint64_t bytes = 0;
  };

  const Cluster& cluster_;
  std::map<WorkerId, Account> accounts_;
};

}  // namespace outspan

#include "plan/host_budget.hpp"

namespace outspan {
namespace {

Region lacking(const PageSet& had, ArrayId array, const Region& wanted) {
  const auto found = had.find(array);
  if (found == had.end()) return wanted;
  return found->second.contains(wanted.hull()) ? Region() : wanted - found->second;
}

}  // namespace

bool HostBudget::is_tight(WorkerId process, const Claims& claims) const {
  static const Account kEmpty;
  const auto found = accounts_.find(process);
  const auto& account = found == accounts_.end() ? kEmpty : found->second;
  auto bytes = account.bytes;
  if (const auto own = claims.find(process); own != claims.end()) {
    for (const auto& [array, claim] : own->second)
      bytes += lacking(account.touched, array, claim.touched).bytes();
  }
  return bytes > cluster_.host_bytes(process);
}

void HostBudget::check(const Claims& claims) {
  for (const auto& [process, arrays] : claims) {
    if (!is_tight(process, claims)) continue;
    const auto& account = accounts_[process];
    auto pages = account.unreserved;
    for (const auto& [array, claim] : arrays)
      pages[array].add(lacking(account.reserved, array, claim.written));
    std::erase_if(pages, [](const auto& entry) { return entry.second.empty(); });
    if (!pages.empty()) throw NeedsDisk(process, std::move(pages));
  }
}

void HostBudget::claim(const Claims& claims) {
  check(claims);
  for (const auto& [process, arrays] : claims) {
    auto& account = accounts_[process];
    for (const auto& [array, claim] : arrays) {
      const auto more = lacking(account.touched, array, claim.touched);
      account.touched[array].add(more);
      account.bytes += more.bytes();
      if (const auto bare = lacking(account.reserved, array, claim.written); !bare.empty())
        account.unreserved[array].add(bare);
    }
  }
}

void HostBudget::reserved(WorkerId process, ArrayId array, const Region& pages) {
  auto& account = accounts_[process];
  account.reserved[array].add(pages);
  account.unreserved[array].remove(pages);
  if (account.unreserved[array].empty()) account.unreserved.erase(array);
}

void HostBudget::release(ArrayId array) {
  for (auto& [process, account] : accounts_) {
    if (const auto entry = account.touched.extract(array)) account.bytes -= entry.mapped().bytes();
    account.reserved.erase(array);
    account.unreserved.erase(array);
  }
}

}  // namespace outspan

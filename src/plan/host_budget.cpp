#include "plan/host_budget.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace outspan {
namespace {

void require_room(std::string_view who, std::uint64_t needed, std::uint64_t limit) {
  if (needed <= limit) return;
  throw CapacityError(
      fmt::format("{} would hold {} of arrays, but host_memory is {}. Free some arrays, raise host_memory, "
                  "or add workers on "
                  "other machines.",
                  who, format_bytes(needed), format_bytes(limit)));
}

}  // namespace

std::map<WorkerId, std::uint64_t> HostBudget::totals_with(const Claims& claims) {
  std::map<WorkerId, std::uint64_t> totals;
  for (const auto& [process, arrays] : claims) {
    for (const auto& [array, bytes] : arrays)
      totals[process] += (bytes - accounts_[process].touched[array]).bytes();
  }
  std::uint64_t on_this_machine = 0;
  for (const auto& [process, account] : accounts_) {
    const auto total = totals[process] += account.bytes;
    if (process == kController) {
      require_room("The controller", total, cluster_.controller_bytes);
    } else {
      require_room("Worker " + cluster_.workers[process].address, total,
                   cluster_.workers[process].host_bytes);
    }
    if (process == kController || cluster_.workers[process].is_local) on_this_machine += total;
  }
  require_room("This machine", on_this_machine, cluster_.machine_bytes);
  return totals;
}

void HostBudget::claim(const Claims& claims) {
  auto totals = totals_with(claims);
  for (const auto& [process, arrays] : claims) {
    auto& account = accounts_[process];
    for (const auto& [array, bytes] : arrays) account.touched[array].add(bytes);
    account.bytes = totals[process];
    account.peak_bytes = std::max(account.peak_bytes, account.bytes);
  }
}

void HostBudget::release(ArrayId array) {
  for (auto& [process, account] : accounts_) {
    if (const auto entry = account.touched.extract(array)) account.bytes -= entry.mapped().bytes();
  }
}

std::uint64_t HostBudget::bytes(WorkerId process) const {
  return accounts_.contains(process) ? accounts_.at(process).bytes : 0;
}

std::uint64_t HostBudget::peak_bytes(WorkerId process) const {
  return accounts_.contains(process) ? accounts_.at(process).peak_bytes : 0;
}

}  // namespace outspan

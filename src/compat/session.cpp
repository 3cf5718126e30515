#include "compat/session.hpp"

#include "compat/reports.hpp"

namespace outspan::compat {

std::byte* Allocation::bring_home() {
  auto* address = array.bring_home(true);
  is_away = false;
  return address;
}

std::byte* Session::expose(const std::shared_ptr<Allocation>& allocation) {
  auto* address = allocation->bring_home();
  const std::scoped_lock lock(mutex_);
  if (!allocation->is_exposed.exchange(true)) exposed_.push_back(allocation);
  return address;
}

void Session::bring_exposed_home() {
  std::unique_lock lock(mutex_);
  std::erase_if(exposed_, [](const auto& entry) { return entry.expired(); });
  const auto exposed = exposed_;
  lock.unlock();
  for (const auto& entry : exposed) {
    const auto allocation = entry.lock();
    if (allocation && allocation->is_away && !allocation->is_freed) allocation->bring_home();
  }
}

void Session::synchronize() {
  context_->sync();
  bring_exposed_home();
}

void Session::close() {
  if (is_closed_.exchange(true) || context_->is_inherited()) return;
  try {
    context_->close();
  } catch (...) {
    write_reports(settings_, context_->history());
    throw;
  }
  write_reports(settings_, context_->history());
}

}  // namespace outspan::compat

// How a context extends the leases on its arrays.
#include "controller/context.hpp"

namespace outspan {

/// It has no effects: a failure in the bytes around the one that was asked for must not spread, or be seen.
StepId Context::hold_access(ArrayId array, ByteRange range, bool writes) {
  const auto operation = dispatcher_.add({planner_.access(array, {range, writes ? range : Region()}).steps});
  dispatcher_.hold(operation);
  advance();
  return operation;
}

void Context::lend(ArrayId array, std::uint64_t array_bytes, std::uint64_t offset, bool writes) {
  auto lock = enter();
  if (!leases_.contains(array)) return;
  const auto lease = leases_.at(array);
  const auto request = lease->request(offset, array_bytes, window(), writes);
  try {
    with_room(lock, [&] {
      if (leases_.contains(array))
        planner_.check_access(array, {request.range, writes ? request.range : Region()});
    });
  } catch (const CapacityError&) {
    return;
  }
  if (!leases_.contains(array)) return;
  plan_queue();
  const auto pages = home_->pages(array);
  const auto is_spoilt = [&] { return ledger_.is_spoilt(array, request.range); };
  const auto leave = [&](StepId operation, std::function<void()> work = {}) {
    if (is_closed_) return;
    dispatcher_.release(operation, std::move(work));
    advance();
  };
  const auto note = [&] {
    record_.note_read(array);
    if (writes) record_.note_write(array, request.range);
  };
  if (is_spoilt()) return;

  bool can_draft = false;
  if (writes && !mappings_.has(array) && planner_.is_in_controller(array, request.range)) {
    const auto reading = hold_access(array, request.range, false);
    can_draft = dispatcher_.is_due(reading);
    leave(reading);
  }
  if (!can_draft && !request.may_wait) return;
  if (writes) preserve(array, request.range, true);
  const auto operation = hold_access(array, request.range, writes);
  const auto term = lease->term();
  if (can_draft && !dispatcher_.is_due(operation)) {
    if (auto settle = lease->grant_draft(request, pages)) return note(), leave(operation, std::move(settle));
  }
  try {
    wait(lock, [&] { return dispatcher_.is_due(operation); });
  } catch (...) {
    leave(operation);
    throw;
  }
  if (lease->term() == term && !is_spoilt()) note(), lease->grant(request, pages);
  leave(operation);
}

}  // namespace outspan

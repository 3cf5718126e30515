// How a context carries out the program's own reads and writes.
#include "controller/context.hpp"

namespace outspan {
namespace {

/// The record keeps the input of a write up to this size, which costs less than copying it from the array.
constexpr std::uint64_t kSmallDeed = 64 << 10;

}  // namespace

void Context::write_on_workers(const Effects& effects, const Check& check, const Plan& plan,
                               std::function<void()> redo) {
  auto lock = enter();
  tend_record(lock);
  add(lock, [&](Planner& planner) {
    check();
    if (!is_replaying()) refuse_mapped(effects, "Another thread has just mapped the array. This call");
    for (const auto& [array, own] : effects) preserve(array, own.writes, false);
    return plan(planner);
  });
  record_deed(effects, {std::move(redo)});
  advance();
}

void Context::fill(ArrayId array, ByteRange range, const Bytes& pattern, const Check& check) {
  write_on_workers(
      {{array, {.writes = range}}}, check,
      [&](Planner& planner) { return planner.fill(array, range, pattern); },
      [=, this] { fill(array, range, pattern, [] {}); });
}

void Context::copy(ArrayId target, std::uint64_t target_offset, ArrayId source, ByteRange range,
                   const Check& check) {
  Effects effects{{source, {.reads = range}}};
  effects[target].writes = ByteRange{target_offset, target_offset + range.size()};
  write_on_workers(
      effects, check, [&](Planner& planner) { return planner.copy(target, target_offset, source, range); },
      [=, this] { copy(target, target_offset, source, range, [] {}); });
}

void Context::distribute(ArrayId array, ByteRange range, const Check& check) {
  auto lock = enter();
  add(lock, [&](Planner& planner) { return check(), planner.distribute(array, range); });
  advance();
}

void Context::visit(ArrayId array, const ArrayFootprint& footprint, const Check& check, const Visit& visit) {
  while (!try_visit(array, footprint, check, visit)) continue;
}

bool Context::try_visit(ArrayId array, const ArrayFootprint& footprint, const Check& check,
                        const Visit& visit) {
  auto lock = enter();
  if (!visit.is_worth_waiting) tend_record(lock);
  const auto operation = add(lock, [&](Planner& planner) {
    check();
    // The program may use the address at any time, so the array can never be made afresh.
    if (visit.pins) record_.abandon(array, true);
    preserve(array, footprint.writes, true);
    return visit.pins ? planner.pin(array, footprint, false) : planner.access(array, footprint);
  });
  const auto pages = home_->pages(array);
  dispatcher_.hold(operation);
  advance();
  const auto leave = [&](bool is_done) {
    if (!lock) lock.lock();
    if (is_closed_) return;
    std::function<void()> rest;
    if (!is_done && visit.detach) {
      const Visit later{visit.detach()};
      rest = [pages, work = later.work] { work(*pages); };
      // Where it leaves no gaps, what it writes is sound whatever comes before, and needs no copy yet.
      if (const auto bytes = footprint.writes.bytes();
          bytes > kSmallDeed && footprint.overwrites.bytes() == bytes) {
        if (!is_replaying()) record_.note_write(array, footprint.writes);
      } else {
        record_deed({{array, footprint}},
                    {[=, this] { this->visit(array, footprint, [] {}, later); }, nullptr, bytes});
      }
    }
    dispatcher_.release(operation, std::move(rest));
    advance();
  };
  // A mapping must show the write as soon as this returns.
  if (!visit.is_worth_waiting && !dispatcher_.is_due(operation) &&
      mappings_.in_conflict(array, footprint) == nullptr)
    return leave(false), true;
  try {
    wait(lock, [&] { return dispatcher_.is_due(operation); });
    // The bytes between those that a write changes must be sound too, as the record will count on them.
    if (is_recovering_ && ledger_.is_spoilt(array, footprint.writes - footprint.overwrites) &&
        ledger_.spoilt_by(dispatcher_.loss()).contains(array))
      ledger_.fail(operation, dispatcher_.loss());
    if (will_retry(operation)) return leave(true), false;
    ledger_.check(operation);
    if (!is_replaying()) {
      if (!footprint.reads.empty()) record_.note_read(array);
      record_.note_write(array, footprint.writes);
    }
    lock.unlock();
    visit.work(*pages);
  } catch (...) {
    leave(false);
    throw;
  }
  return leave(true), true;
}

}  // namespace outspan

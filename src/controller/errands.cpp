// How a context carries out the reads that the program does not wait for, and tells it of such work.
#include <fmt/format.h>

#include "controller/context.hpp"

namespace outspan {
namespace {

/// More than this is copied on another thread, without the context's lock.
constexpr std::uint64_t kQuickBytes = 256 << 10;

}  // namespace

/// A get that a loss has failed is owed, and the recovery does it again at its place in the program.
void Context::get(const std::shared_ptr<Get>& get, const Check& check) {
  auto lock = enter();
  tend_record(lock);
  const Effects effects{{get->array, {.reads = get->bytes}}};
  const auto operation = add(lock, [&](Planner& planner) {
    check();
    return get->work ? planner.access(get->array, {.reads = get->bytes}) : planner.follow(effects);
  });
  std::function<void()> quick_work;
  if (get->work) {
    if (!is_replaying()) record_.note_read(get->array);
    const auto redo = [this, get] {
      if (!get->is_over) this->get(get, [] {});
    };
    record_deed(effects, {redo, [get] { return !get->is_over; }});
    quick_work = [work = get->work, pages = home_->pages(get->array)] { work(*pages); };
    if (get->bytes.bytes() > kQuickBytes) dispatcher_.attach(operation, std::exchange(quick_work, {}), true);
  }
  dispatcher_.hold(operation);
  dispatcher_.release(operation, [this, get, operation, quick_work] {
    get->trouble = ledger_.trouble_of(operation);
    if (!get->trouble && quick_work) quick_work();
    end_errand(get);
  });
  advance();
}

void Context::end_errand(const std::shared_ptr<Errand>& errand) {
  std::erase(owed_, errand);
  if (errand->trouble && errand->trouble->may_pass) return owed_.push_back(errand);
  errand->end();
  if (errand->trouble) ledger_.list(errand->trouble);
}

bool Context::end_owed_errands() {
  bool has_failed = false;
  for (const auto& errand : std::exchange(owed_, {})) {
    // One that only waits is not done again, as the array tells how it has ended.
    const auto* get = dynamic_cast<const Get*>(errand.get());
    if (get != nullptr && !get->work && !ledger_.is_spoilt(get->array, get->bytes)) errand->trouble = nullptr;
    has_failed |= errand->trouble != nullptr;
    errand->end();
  }
  return has_failed;
}

bool Context::test(std::span<const std::shared_ptr<Errand>> errands) {
  if (is_inherited()) enter();
  const Lock lock(mutex_);
  for (const auto& errand : errands) {
    if (errand->is_over) continue;
    if (!is_closed_) return false;
    throw ArgumentError(fmt::format("The context ended before {}. Wait before that.", errand->purpose()));
  }
  for (const auto& errand : errands) {
    if (errand->trouble) Ledger::show(*errand->trouble);
  }
  return true;
}

void Context::await(const Errand& errand) {
  if (is_inherited()) enter();
  Lock lock(mutex_);
  if (!errand.is_over && !is_closed_) wait(lock, [&] { return errand.is_over; });
}

}  // namespace outspan

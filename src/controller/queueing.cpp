// How a context holds launches back, so that the planner sees several at once.
#include "controller/context.hpp"

namespace outspan {
namespace {

/// Bound the time and memory that planning the queue takes.
constexpr std::size_t kMostQueuedLaunches = 32, kMostQueuedPieces = 1 << 11;
/// With more unfinished steps than this the workers are busy, and lose nothing while the queue grows.
constexpr std::size_t kStepsToKeepBusy = 32;

}  // namespace

void Context::launch(const LaunchRequest& request, Launcher& launcher, const Launch& given,
                     const std::function<void(const Planner&)>& check) {
  auto lock = enter();
  tend_record(lock);
  bool can_wait = false, is_chained = false;
  with_room(lock, [&] {
    check(planner_);
    if (!mappings_.empty() && !is_replaying())
      refuse_mapped(launch_effects(request.launch, *request.cut), "The launch");
    is_chained = planner_.chain().add_call(request);
    if (is_chained) return;
    plan_chain();
    const auto pieces = request.cut->pieces();
    can_wait = planner_.can_wait(request);
    if (!can_wait || queued_pieces_ + pieces > kMostQueuedPieces) plan_launches();
    queue_.push_back(planner_.admit(request));
    queued_pieces_ += pieces;
  });
  record_launch(request, launcher, given, is_chained);
  if (is_chained) {
    if (planner_.chain().is_full() || !is_chain_busy()) plan_chain();
    return;
  }
  if (can_wait) planner_.chain().clear();
  revoke_leases(launch_effects(request.launch, *request.cut), true);
  if (can_wait && queue_.size() < kMostQueuedLaunches && queued_pieces_ < kMostQueuedPieces) {
    last_queued_ = wire::Clock::now();
    if (queue_.size() == 1) doorbell_.ring();
  } else {
    plan_launches();
  }
}

bool Context::is_chain_busy() const { return !planner_.is_finished(latest_launches_.front()); }

void Context::plan_chain() {
  if (!planner_.chain().has_calls()) return;
  auto operation = planner_.run_chain();
  const auto first = launches_ + 1;
  launches_ += operation.calls.order.size();
  latest_launches_ = {latest_launches_.back(), dispatcher_.add(std::move(operation), first)};
  advance();
}

void Context::plan_queue() {
  plan_chain();
  plan_launches();
  planner_.chain().clear();
}

void Context::plan_launches() {
  if (queue_.empty()) return;
  const auto queue = std::exchange(queue_, {});
  queued_pieces_ = 0;
  for (std::span rest(queue); !rest.empty();) {
    auto operations = planner_.launch(rest);
    rest = rest.subspan(operations.size());
    for (const auto& operation : operations) {
      if (journal_ && !is_recovering_) journal_->add(operation);
    }
    const auto first = launches_ + 1;
    launches_ += operations.size();
    latest_launches_ = {latest_launches_.back(), operations.back().steps.back().id};
    dispatcher_.add_together(std::move(operations), first);
    advance();
  }
}

int Context::tend_queue() {
  const auto left = last_queued_ + linger_ - wire::Clock::now();
  if (left <= wire::Clock::duration() && dispatcher_.unfinished_steps() <= kStepsToKeepBusy) plan_launches();
  if (queue_.empty()) return -1;
  const auto pause = left > wire::Clock::duration() ? left : linger_;
  return static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(pause).count());
}

}  // namespace outspan

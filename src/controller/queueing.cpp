// How a context holds launches back, so that the planner sees several at once.
#include "controller/context.hpp"

namespace outspan {
namespace {

/// Bound the time and memory that planning the queue takes.
constexpr std::size_t kMostQueuedLaunches = 32, kMostQueuedPieces = 1 << 11;
/// With more unfinished steps than this the workers are busy, and lose nothing while the queue grows.
constexpr std::size_t kStepsToKeepBusy = 32;

}  // namespace

void Context::launch(const LaunchRequest& request, const std::function<void(const Planner&)>& check) {
  auto lock = enter();
  bool can_wait = false;
  with_room(lock, [&] {
    check(planner_);
    const auto pieces = request.cut->pieces();
    can_wait = planner_.can_wait(request);
    if (!can_wait || queued_pieces_ + pieces > kMostQueuedPieces) plan_queue();
    queue_.push_back(planner_.admit(request));
    queued_pieces_ += pieces;
  });
  revoke_leases(launch_effects(request.launch, *request.cut), true);
  if (can_wait && queue_.size() < kMostQueuedLaunches && queued_pieces_ < kMostQueuedPieces) {
    last_queued_ = wire::Clock::now();
    if (queue_.size() == 1) doorbell_.ring();
  } else {
    plan_queue();
  }
}

void Context::plan_queue() {
  if (queue_.empty()) return;
  const auto queue = std::exchange(queue_, {});
  queued_pieces_ = 0;
  for (std::span rest(queue); !rest.empty();) {
    auto operations = planner_.launch(rest);
    rest = rest.subspan(operations.size());
    for (const auto& operation : operations) {
      if (journal_) journal_->add(operation);
    }
    const auto first = launches_ + 1;
    launches_ += operations.size();
    dispatcher_.add_together(std::move(operations), first);
    advance();
  }
}

int Context::tend_queue() {
  const auto left = last_queued_ + linger_ - wire::Clock::now();
  if (left <= wire::Clock::duration() && dispatcher_.unfinished_steps() <= kStepsToKeepBusy) plan_queue();
  if (queue_.empty()) return -1;
  const auto pause = left > wire::Clock::duration() ? left : linger_;
  return static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(pause).count());
}

}  // namespace outspan

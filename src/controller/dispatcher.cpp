#include "controller/dispatcher.hpp"

#include <algorithm>

namespace outspan {
namespace {

/// For a transfer whose connection has failed: the worker at its other end, or else its own.
std::optional<WorkerId> far_end(const Step& step, const wire::Report& report) {
  if (!report.failure || report.failure->kind != ErrorKind::Worker) return std::nullopt;
  if (const auto* fetch = std::get_if<step::Fetch>(&step.action))
    return fetch->source == kController ? step.executor : fetch->source;
  return std::holds_alternative<step::Deliver>(step.action) ? std::optional(step.executor) : std::nullopt;
}

}  // namespace

void Dispatcher::enter(Step step) {
  if (const auto* eviction = std::get_if<step::Evict>(&step.action);
      eviction != nullptr && step.executor == kController)
    hooks_.before_eviction(eviction->array);
  graph_.add(std::move(step));
}

StepId Dispatcher::add(Operation operation, std::uint64_t launch) {
  const auto id = operation.steps.back().id;
  ledger_.open(id, std::move(operation.effects), launch, std::move(operation.calls));
  if (tracer_ != nullptr && launch != 0) tracer_->expect(operation.steps, launch);
  for (auto& step : operation.steps) {
    if (const auto* run = std::get_if<step::Run>(&step.action);
        run != nullptr && run->prints && !muted_launches_.contains(launch))
      transcript_.expect(step.id, launch);
    enter(std::move(step));
  }
  return id;
}

void Dispatcher::add_together(std::vector<Operation> launches, std::uint64_t first) {
  if (launches.size() == 1) return static_cast<void>(add(std::move(launches.front()), first));
  std::vector<Step*> steps;
  const auto last = launches.back().steps.back().id;
  for (auto& [own, effects, calls] : launches) {
    if (tracer_ != nullptr) tracer_->expect(own, first);
    ledger_.open(own.back().id, std::move(effects), first++);
    ledger_.interleave(own, last);
    for (auto& step : own) steps.push_back(&step);
  }
  std::ranges::sort(steps, {}, &Step::id);
  for (auto* step : steps) enter(std::move(*step));
}

void Dispatcher::flush() {
  for (const auto worker : unflushed_) {
    if (crew_.members[worker].channel->flush()) hooks_.flush_later();
  }
  unflushed_.clear();
}

/// Orders go out together, but not so many that the workers would idle meanwhile.
void Dispatcher::advance() {
  constexpr std::size_t kMostHeldBack = 64;
  std::size_t count = 0;
  while (auto* step = graph_.next()) {
    step->executor == kController ? run_here(*step) : hand_to_worker(*step);
    if (++count % kMostHeldBack == 0) flush();
  }
  flush();
  if (graph_.size() == 0) is_text_suspect_ = false;
}

Step Dispatcher::finish(StepId step) {
  planner_.finish(step);
  transcript_.finish(step);
  auto done = graph_.finish(step);
  ++finished_steps_;
  if (tracer_ != nullptr) tracer_->finish(done);
  // Workers may still be fetching a freed array from one another when the controller has released its own
  // copy.
  if (const auto* release = std::get_if<step::Release>(&done.action)) {
    std::erase_if(exposures_, [&](const auto& entry) {
      return entry.second.array == release->array && entry.second.process == done.executor;
    });
  }
  if (const auto* withdrawal = std::get_if<step::Withdraw>(&done.action))
    exposures_.erase(withdrawal->exposure);
  return done;
}

void Dispatcher::report(WorkerId executor, const wire::Report& report) {
  if (!graph_.is_handed_to(executor, report.step))
    throw InternalError("it reported a step that it was not given");
  const auto& action = graph_.step(report.step).action;
  if (std::holds_alternative<step::Conclude>(action) && executor == kController) return conclude(report.step);
  if (const auto* run = std::get_if<step::Run>(&action); run != nullptr && run->prints && is_text_suspect_) {
    if (const auto launch = ledger_.launch_of(report.step); !muted_launches_.contains(launch))
      ledger_.lost_launches().insert(launch);
  } else {
    transcript_.add(report.step, report.printed);
  }
  if (tracer_ != nullptr) tracer_->time(graph_.step(report.step), report);
  const auto step = finish(report.step);
  if (step.is_timed) planner_.measure(step, report.nanoseconds, report.ended);
  for (const auto& [call, failure] : report.failed_calls) ledger_.fail_call(step, call, failure);
  if (const auto end = far_end(step, report); end && (needs_fence_ || is_lost(*end))) {
    fail_by_loss(step, false);
  } else {
    report.failure ? ledger_.fail(step, *report.failure) : planner_.succeed(step);
  }
  if (const auto* exposure = std::get_if<step::Expose>(&step.action))
    exposures_[step.id] = {exposure->array, executor, report};
  if (std::holds_alternative<step::Grow>(step.action)) planner_.grown(step.id, report.pool_bytes);
  if (std::holds_alternative<step::Inspect>(step.action) ||
      std::holds_alternative<step::Reserve>(step.action) ||
      std::holds_alternative<step::Summarise>(step.action))
    answers_[step.id] = report;
}

wire::Report Dispatcher::take_answer(StepId step) {
  if (auto answer = answers_.extract(step)) return std::move(answer.mapped());
  return {step, loss_->failure};
}

void Dispatcher::send(WorkerId worker, const wire::Order& order) {
  crew_.members[worker].channel->post(wire::encode(order));
  if (std::ranges::count(unflushed_, worker) == 0) unflushed_.push_back(worker);
}

/// Returns false, having failed the step, if the source cannot be reached.
bool Dispatcher::attach_key(const Step& step, WorkerId source, step::Window& window) {
  if (!window.exposure) return true;
  if (is_lost(source)) {
    ledger_.fail(step, losses_.at(source), false);
    return false;
  }
  const auto& exposure = exposures_.at(*window.exposure).report;
  if (exposure.failure) ledger_.fail(step, *exposure.failure);
  window.key = exposure.key;
  return !exposure.failure;
}

void Dispatcher::hand_to_worker(Step& step) {
  if (is_lost(step.executor)) {
    const auto loss = losses_.at(step.executor);
    return ledger_.fail(finish(step.id), loss, true);
  }
  bool can_run = true;
  if (auto* fetch = std::get_if<step::Fetch>(&step.action)) {
    can_run = attach_key(step, fetch->source, fetch->window);
  } else if (auto* delivery = std::get_if<step::Deliver>(&step.action)) {
    can_run = attach_key(step, kController, delivery->window);
  }
  if (can_run) return send(step.executor, step);
  // Later steps count on this one to come after its own prerequisites, so the worker still goes through it.
  send(step.executor, Step{step.id, step.executor, step.after, step::Conclude{}});
}

void Dispatcher::run_here(const Step& step) {
  const auto now = [] { return std::chrono::nanoseconds(wire::Clock::now().time_since_epoch()).count(); };
  const auto when_done = [this, now, id = step.id,
                          start = tracer_ != nullptr ? now() : 0](std::optional<Failure> failure) {
    hooks_.report_later(
        {.step = id, .failure = std::move(failure), .nanoseconds = now() - start, .ended = now()});
  };
  const auto is_stored = [&]<class Order>(const Order& order) {
    if constexpr (StorageStep<Order>) home_.storage().start(order, when_done);
    return StorageStep<Order>;
  };
  if (std::visit(is_stored, step.action)) return;
  if (const auto* release = std::get_if<step::Release>(&step.action)) {
    home_.release(release->array, when_done);
  } else if (const auto* exposure = std::get_if<step::Expose>(&step.action)) {
    wire::Report outcome{step.id};
    try {
      outcome.key = home_.expose(step.id, *exposure);
    } catch (...) {
      outcome.failure = current_failure();
    }
    report(kController, outcome);
  } else if (const auto* withdrawal = std::get_if<step::Withdraw>(&step.action)) {
    home_.withdraw(withdrawal->exposure);
    finish(step.id);
  } else if (const auto held = is_due_.find(step.id); held != is_due_.end()) {
    held->second = true;
  } else if (auto slow = slow_work_.extract(step.id); slow && !ledger_.trouble_of(step.id)) {
    home_.storage().start(std::move(slow.mapped()), when_done);
  } else {
    conclude(step.id);
  }
}

void Dispatcher::release(StepId operation, std::function<void()> work) {
  if (work) closing_work_[operation] = std::move(work);
  if (is_due_.extract(operation).mapped()) conclude(operation);
}

void Dispatcher::attach(StepId operation, std::function<void()> work, bool is_slow) {
  if (is_slow) return static_cast<void>(slow_work_[operation] = std::move(work));
  closing_work_[operation] = [this, operation, work = std::move(work)] {
    if (!ledger_.trouble_of(operation)) work();
  };
}

void Dispatcher::conclude(StepId operation) {
  if (const auto work = closing_work_.extract(operation)) work.mapped()();
  ledger_.conclude(operation);
  finish(operation);
}

std::optional<WorkerId> Dispatcher::unreachable(WorkerId executor, const wire::Report& report) const {
  if (!report.failure || needs_fence_ || !graph_.is_handed_to(executor, report.step)) return std::nullopt;
  const auto end = far_end(graph_.step(report.step), report);
  return end && !is_lost(*end) ? end : std::nullopt;
}

void Dispatcher::lose(WorkerId worker, std::string message) {
  if (!loss_ || !loss_->may_pass)
    loss_ = std::make_shared<Ledger::Trouble>(Ledger::Trouble{.may_pass = true});
  loss_->failure = {ErrorKind::Worker, std::move(message)};
  losses_[worker] = loss_;
  is_text_suspect_ = planner_.cluster().workers.size() > 1;
  needs_fence_ = !planner_.cluster().shares_memory();
  home_.lose(worker);
  ledger_.lose(planner_.lose(worker), loss_);
  for (const auto id : graph_.handed_to(worker)) fail_by_loss(finish(id), true);
  for (const auto other : crew_.members.ids()) {
    if (!is_lost(other)) send(other, wire::PeerLost{worker});
  }
}

void Dispatcher::fail_by_loss(const Step& step, bool is_executor_lost) {
  if (const auto* delivery = std::get_if<step::Deliver>(&step.action);
      delivery != nullptr && delivery->window.exposure)
    being_delivered_[delivery->part.array].add(Region::of(delivery->part.strips));
  ledger_.fail(step, loss_, is_executor_lost);
}

std::map<ArrayId, Region> Dispatcher::fence() {
  needs_fence_ = false;
  for (const auto worker : crew_.members.ids()) {
    if (!is_lost(worker)) send(worker, wire::Renew{});
  }
  flush();
  home_.renew();
  return std::exchange(being_delivered_, {});
}

void Dispatcher::replay(std::uint64_t launch, bool prints) {
  if (ledger_.lost_launches().erase(launch) > 0) {
    muted_launches_.erase(launch);
  } else if (prints) {
    muted_launches_.insert(launch);
  }
}

void Dispatcher::end_loss() {
  loss_->may_pass = false;
  muted_launches_.clear();
  ledger_.lost_launches().clear();
}

}  // namespace outspan

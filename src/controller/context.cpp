#include "controller/context.hpp"

#include <unistd.h>

#include "base/interrupt.hpp"
#include "controller/exit.hpp"
#include "trace/progress.hpp"

namespace outspan {
namespace {

/// Beyond this the program waits, so that any number of launches run in constant memory.
constexpr double kMostUnfinishedSteps = 1 << 13;
/// And beyond this, so that later launches can be shared by what these have shown.
constexpr double kMostTimedLaunches = 64;
/// How long `close` waits without any step finishing.
constexpr std::chrono::seconds kStallTime{3};

cluster::Crew gather_crew(const Options& options, const HomeMemory& home) {
  wire::Hello hello{.limits = options.limits,
                    .times_pieces = options.keeps_journal,
                    .times_steps = options.trace.has_value()};
  if (options.limits.is_sealed) hello.context_key = wire::random_key();
  if (!options.remote_workers.empty())
    return cluster::Crew::call(options.remote_workers, hello, options.token_file);
  auto& limits = hello.limits;
  if (limits.threads == 0) limits.threads = std::max(usable_cores() / options.local_workers, 1U);
  return cluster::Crew::start(options.local_workers, hello, home.shared());
}

Cluster describe_cluster(const Options& options, const cluster::Crew& crew) {
  Cluster cluster{.controller_bytes = options.limits.host_bytes,
                  .poisons_pools = options.poisons_pools,
                  .policy = options.policy,
                  .is_serial = options.is_serial,
                  .chains_launches = !options.is_serial && !options.keeps_journal && !options.trace,
                  .is_traced = options.trace.has_value()};
  // Unless the user has set a cap, the processes on this machine divide its memory evenly.
  std::uint64_t local = 0, pool_bytes = 0;
  for (const auto& member : crew.members) {
    if (member.process)
      ++local, pool_bytes += std::min(bytes_in_host_pools(member.welcome.devices), usable_memory());
  }
  if (options.limits.host_bytes == kUnlimited)
    cluster.controller_bytes = default_host_bytes(local + 1, pool_bytes) / (local == 1 ? 1 : local + 1);
  for (const auto& member : crew.members) {
    const auto& welcome = member.welcome;
    const bool is_local = member.process != nullptr;
    cluster.add_worker(
        {member.name, is_local ? cluster.controller_bytes : welcome.limits.host_bytes, is_local},
        welcome.devices);
    if (!welcome.notice.empty())
      warn_once((is_local ? "" : "on worker " + member.name + ", ") + welcome.notice);
  }
  return cluster;
}

[[noreturn]] void refuse_closed() { throw ArgumentError("The context is closed. Connect again."); }

}  // namespace

std::shared_ptr<Context> Context::connect(const Options& options) {
  // In a forked process the threads are missing, and the workers are not its own to end.
  std::shared_ptr<Context> context(new Context(options), [](Context* own) {
    if (!own->is_inherited()) delete own;
  });
  if (options.trace) finish_output_at_exit(context);
  return context;
}

Context::Context(const Options& options)
    : process_(getpid()),
      tracer_(options.trace ? std::make_unique<Tracer>(*options.trace) : nullptr),
      home_(std::make_unique<HomeMemory>(options.limits.spill_dir)),
      crew_(gather_crew(options, *home_)),
      planner_(describe_cluster(options, crew_)),
      dispatcher_(planner_, ledger_, *home_, crew_, tracer_.get(),
                  {.report_later =
                       [this](const wire::Report& report) {
                         const Lock lock(mutex_);
                         if (is_closed_) return;
                         dispatcher_.report(kController, report);
                         advance();
                       },
                   .flush_later = [this] { doorbell_.ring(); },
                   .before_eviction =
                       [this](ArrayId array) {
                         if (const auto lease = leases_.find(array); lease != leases_.end())
                           lease->second->revoke(true, false);
                       }}),
      linger_(options.linger),
      shows_progress_(options.shows_progress.value_or(isatty(STDERR_FILENO) != 0)) {
  if (tracer_) tracer_->describe(planner_.cluster());
  if (options.keeps_journal) journal_.emplace();
  if (crew_.interface) home_->open_to(crew_.interface, crew_.membership);
  listener_ = std::thread([this] { listen(); });
}

bool Context::is_inherited() const { return getpid() != process_; }

Context::Lock Context::enter() {
  if (is_inherited()) throw ArgumentError("A context does not survive a fork. Connect in the new process.");
  Lock lock(mutex_);
  if (is_closed_) refuse_closed();
  return lock;
}

void Context::wait(Lock& lock, const std::function<bool()>& is_over) {
  const auto start = wire::Clock::now();
  const auto finished_before = dispatcher_.finished_steps();
  // Of several threads that wait, one draws.
  std::unique_lock drawing(drawing_, std::defer_lock);
  std::optional<trace::ProgressBar> bar;
  while (!changed_.wait_for(lock, kInterruptPeriod, [&] { return is_closed_ || is_over(); })) {
    const auto done = dispatcher_.finished_steps() - finished_before,
               all = done + dispatcher_.unfinished_steps();
    lock.unlock();
    try {
      if (shows_progress_ && !bar && drawing.try_lock()) bar.emplace();
      if (bar) bar->show(wire::Clock::now() - start, done, all);
      check_interrupt();
    } catch (const Interrupted&) {
      lock.lock();
      was_interrupted_ = true;
      throw;
    }
    lock.lock();
  }
  if (is_closed_) refuse_closed();
}

void Context::advance() {
  dispatcher_.advance();
  if (planner_.chain().has_calls() && !is_chain_busy()) plan_chain();
  if (dispatcher_.unfinished_steps() == 0) was_interrupted_ = false;
  changed_.notify_all();
}

std::pair<ArrayId, std::uint64_t> Context::add_array(std::uint64_t bytes, FileSource source,
                                                     std::shared_ptr<Lease> lease) {
  const auto lock = enter();
  const bool is_in_file = source != nullptr;
  const auto base = home_->add(next_array_, bytes, std::move(source));
  planner_.add_array(next_array_, bytes, base, is_in_file);
  leases_[next_array_] = std::move(lease);
  return {std::exchange(next_array_, successor(next_array_)), base};
}

KernelId Context::add_kernel(const ptx::Image& image) {
  const auto lock = enter();
  planner_.add_kernel(next_kernel_, std::make_shared<ptx::Image>(image));
  if (journal_) journal_->name(next_kernel_, image.name);
  if (tracer_) tracer_->name(next_kernel_, image.name);
  return std::exchange(next_kernel_, successor(next_kernel_));
}

void Context::discard(const Plan& plan, std::optional<ArrayId> array) noexcept {
  if (is_inherited()) return;
  const Lock lock(mutex_);
  if (is_closed_) return;
  plan_queue();
  const auto operation = dispatcher_.add(plan(planner_));
  if (array) {
    leases_.extract(*array).mapped()->revoke(true, false);
    if (journal_) journal_->forget(*array);
    dispatcher_.hold(operation);
    dispatcher_.release(operation, [this, id = *array] { ledger_.forget(id); });
  }
  advance();
}

void Context::free_array(ArrayId array) noexcept {
  discard([&](Planner& planner) { return planner.free_array(array); }, array);
}

void Context::drop_kernel(KernelId kernel) noexcept {
  discard(
      [&](Planner& planner) {
        if (tracer_) tracer_->forget(kernel);
        return planner.drop_kernel(kernel);
      },
      std::nullopt);
}

unsigned Context::architecture() const {
  unsigned oldest = 0;
  for (const auto& member : crew_.members) {
    for (const auto& device : member.welcome.devices) {
      if (device.is_gpu() && (oldest == 0 || device.architecture < oldest)) oldest = device.architecture;
    }
  }
  return oldest;
}

/// Returns the id of its last step before the conclusion.
StepId Context::await(Lock& lock, Operation operation) {
  const auto conclusion = dispatcher_.add(std::move(operation));
  advance();
  wait(lock, [&] { return planner_.is_finished(conclusion); });
  return StepId{raw(conclusion) - 1};
}

std::vector<BinaryEntry> Context::inspect(const std::string& binary, const std::string& symbol) {
  auto lock = enter();
  plan_queue();
  auto answer = dispatcher_.take_answer(await(lock, planner_.inspect(binary, symbol)));
  if (answer.failure) throw Error(*answer.failure);
  return std::move(answer.entries);
}

bool Context::restore_capacities() {
  const auto lock = enter();
  return planner_.restore_capacities();
}

CutLimits Context::limits() {
  const auto lock = enter();
  return planner_.limits();
}

/// Returns without the space if the operation is worth another try.
void Context::reserve(Lock& lock, const NeedsDisk& need) {
  const bool was_freeing = planner_.is_freeing();
  const auto failure = dispatcher_.take_answer(await(lock, planner_.reserve(need))).failure;
  if (!failure || dispatcher_.is_lost(need.process)) return;
  if (was_freeing) return wait(lock, [this] { return !planner_.is_freeing(); });
  const bool is_here = need.process == kController || planner_.cluster().workers[need.process].is_local;
  throw Error({failure->kind,
               (is_here ? "" : "On worker " + crew_.members[need.process].name + ": ") + failure->message});
}

void Context::prepare_visits(ArrayId array, const ArrayFootprint& footprint,
                             const std::function<void()>& check) {
  auto lock = enter();
  with_room(lock, [&] { check(), planner_.check_access(array, footprint); });
}

void Context::prefetch(ArrayId array, const Region& bytes) {
  const auto lock = enter();
  if (!leases_.contains(array)) return;
  plan_queue();
  try {
    dispatcher_.add({planner_.access(array, {.reads = bytes}).steps});
  } catch (const NeedsDisk&) {
    return;
  }
  advance();
}

double Context::backlog() const {
  return std::max(
      static_cast<double>(dispatcher_.unfinished_steps() + ledger_.open_calls()) / kMostUnfinishedSteps,
      static_cast<double>(planner_.timed_launches()) / kMostTimedLaunches);
}

void Context::with_room(Lock& lock, const std::function<void()>& attempt) {
  if (backlog() > 1) wait(lock, [this] { return backlog() <= 0.5; });
  while (true) {
    try {
      return attempt();
    } catch (const NeedsDisk& need) {
      reserve(lock, need);
    } catch (const NeedsRoom& need) {
      plan_queue();
      await(lock, planner_.grow(need));
    }
  }
}

void Context::revoke_leases(const Effects& effects, bool is_launch) {
  for (const auto& [array, own] : effects) leases_.at(array)->revoke(!own.writes.empty(), is_launch);
}

StepId Context::add(Lock& lock, const Plan& plan) {
  Operation operation;
  with_room(lock, [&] {
    plan_queue();
    operation = plan(planner_);
  });
  revoke_leases(operation.effects, false);
  return dispatcher_.add(std::move(operation));
}

void Context::submit(const Plan& plan) {
  auto lock = enter();
  add(lock, plan);
  advance();
}

void Context::visit(ArrayId array, const Plan& plan, const Visit& visit) {
  auto lock = enter();
  const auto operation = add(lock, plan);
  const auto pages = home_->pages(array);
  dispatcher_.hold(operation);
  advance();
  const auto leave = [&](bool is_done) {
    if (!lock) lock.lock();
    if (is_closed_) return;
    std::function<void()> rest;
    if (!is_done && visit.detach) rest = [pages, work = visit.detach()] { work(*pages); };
    dispatcher_.release(operation, std::move(rest));
    advance();
  };
  if (!visit.is_worth_waiting && !dispatcher_.is_due(operation)) return leave(false);
  try {
    wait(lock, [&] { return dispatcher_.is_due(operation); });
    ledger_.check(operation);
    lock.unlock();
    visit.work(*pages);
  } catch (...) {
    leave(false);
    throw;
  }
  leave(true);
}

void Context::consult(const std::function<void(Planner&)>& work) {
  const auto lock = enter();
  plan_queue();
  work(planner_);
}

Context::History Context::history() {
  const Lock lock(mutex_);
  if (!is_closed_ && !is_inherited()) plan_queue();
  return {status_now(), journal_ ? journal_->entries() : std::vector<Journal::Entry>()};
}

void Context::sync() {
  auto lock = enter();
  plan_queue();
  planner_.policy().synchronize();
  wait(lock, [this] { return dispatcher_.unfinished_steps() == 0; });
  ledger_.raise_unseen();
}

Context::Status Context::status() {
  auto lock = enter();
  plan_queue();
  wait(lock, [this] { return dispatcher_.unfinished_steps() == 0; });
  return status_now();
}

Context::Status Context::status_now() const {
  Status status{planner_.statistics()};
  status.statistics.bytes_to_files = bytes_to_files_;
  for (const auto id : crew_.members.ids())
    status.workers.push_back({crew_.members[id].name, crew_.members[id].welcome, !dispatcher_.is_lost(id)});
  return status;
}

void Context::close() {
  if (is_inherited()) return;
  try {
    Lock lock(mutex_);
    if (is_closed_) return;
    plan_queue();
    auto left = dispatcher_.unfinished_steps();
    auto last_progress = wire::Clock::now();
    wait(lock, [&] {
      if (left != dispatcher_.unfinished_steps()) last_progress = wire::Clock::now();
      left = dispatcher_.unfinished_steps();
      return left == 0 || was_interrupted_ ||
             (saves_.empty() && wire::Clock::now() > last_progress + kStallTime);
    });
    ledger_.raise_unseen();
  } catch (...) {
    stop();
    throw;
  }
  stop();
}

void Context::finish_output() noexcept {
  if (is_inherited()) return;
  Lock lock(mutex_);
  if (tracer_) tracer_->flush();
  while (!is_closed_ && !was_interrupted_ && (!saves_.empty() || !dispatcher_.transcript().is_complete())) {
    const auto left = dispatcher_.unfinished_steps();
    const auto has_moved = [&] { return is_closed_ || dispatcher_.unfinished_steps() < left; };
    if (!changed_.wait_for(lock, kStallTime, has_moved) && saves_.empty()) return;
  }
}

void Context::stop() noexcept {
  if (is_inherited()) return;
  const std::scoped_lock only_once(stopping_);
  if (const Lock lock(mutex_); std::exchange(is_closed_, true)) return;
  for (const auto& [array, lease] : leases_) lease->revoke(true, false);
  changed_.notify_all();
  doorbell_.ring();
  listener_.join();
  if (const Lock lock(mutex_); !dispatcher_.transcript().is_complete()) dispatcher_.transcript().give_up();
  if (const Lock lock(mutex_); tracer_) tracer_->flush();
  crew_.dismiss();
  home_.reset();
}

/// The thread that reads what the workers report.
void Context::listen() {
  std::vector<WorkerId> living(crew_.members.size());
  std::ranges::copy(crew_.members.ids(), living.begin());
  while (true) {
    std::vector<pollfd> wanted;
    int patience = -1;
    {
      const Lock lock(mutex_);
      if (is_closed_) return;
      patience = tend_queue();
      std::erase_if(living, [this](WorkerId id) { return dispatcher_.is_lost(id); });
    }
    for (const auto id : living) wanted.push_back(crew_.members[id].channel->interest());
    wanted.push_back({doorbell_.descriptor(), POLLIN, 0});
    poll(wanted.data(), wanted.size(), patience);
    if (wanted.back().revents != 0) doorbell_.reset();
    for (std::size_t i = 0; i < living.size(); ++i) {
      if (wanted[i].revents != 0) hear(living[i]);
    }
  }
}

void Context::hear(WorkerId worker) {
  auto& member = crew_.members[worker];
  std::string reason;
  try {
    while (const auto message = member.channel->receive()) {
      const auto report = wire::decode<wire::Report>(*message);
      if (!report.collapse.empty()) throw WorkerError(reason = report.collapse);
      const Lock lock(mutex_);
      if (is_closed_) return;
      dispatcher_.report(worker, report);
      if (journal_) journal_->time(report.step, std::chrono::nanoseconds(report.nanoseconds));
      if (!member.channel->has_message()) advance();
    }
  } catch (const std::exception& error) {
    member.channel->hang_up();
    const auto end = member.process ? member.process->stop() : "";
    if (reason.empty()) reason = end.empty() ? error.what() : end;
    const Lock lock(mutex_);
    if (is_closed_) return;
    plan_queue();
    dispatcher_.lose(worker, reason);
    advance();
  }
}

}  // namespace outspan

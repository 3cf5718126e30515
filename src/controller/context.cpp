#include "controller/context.hpp"

#include <fmt/format.h>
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
/// No budget counts it.
constexpr std::uint64_t kMostVaultMemory = 256 << 20;
/// How long `close` waits without any step finishing.
constexpr std::chrono::seconds kStallTime{3};

cluster::Crew gather_crew(const Options& options, const HomeMemory& home) {
  wire::Hello hello{.limits = options.limits,
                    .times_pieces = options.keeps_journal,
                    .times_steps = options.trace.has_value(),
                    .timeout_ms = static_cast<std::uint32_t>(options.timeout.count())};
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

unsigned oldest_architecture(const Cluster& cluster) {
  unsigned oldest = 0;
  for (const auto& [worker, index, device] : cluster.devices) {
    if (device.is_gpu() && (oldest == 0 || device.architecture < oldest)) oldest = device.architecture;
  }
  return oldest;
}

/// Runs `work`. The planner does not know why it has no worker left, so this adds that to its refusal.
template <class Work>
auto with_cause_of_loss(const Planner& planner, const Dispatcher& dispatcher, const Work& work) {
  try {
    return work();
  } catch (const WorkerError&) {
    if (planner.living_workers() > 0) throw;
    throw WorkerError("Every worker is lost. " + dispatcher.loss()->failure.message);
  }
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
      shows_progress_(options.shows_progress.value_or(isatty(STDERR_FILENO) != 0)),
      architecture_(oldest_architecture(planner_.cluster())),
      timeout_(options.timeout),
      record_(options.recovery != Options::Recovery::Off),
      vault_(options.limits.spill_dir, std::min(kMostVaultMemory, planner_.cluster().controller_bytes / 8)),
      spares_no_copy_(options.recovery == Options::Recovery::On || !options.remote_workers.empty()),
      checkpoint_interval_(options.checkpoint_interval) {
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
  await_recovery(lock);
  return lock;
}

void Context::wait(Lock& lock, const std::function<bool()>& is_over) {
  const auto start = wire::Clock::now();
  const auto finished_before = dispatcher_.finished_steps();
  // Of several threads that wait, one draws.
  std::unique_lock drawing(drawing_, std::defer_lock);
  std::optional<trace::ProgressBar> bar;
  const bool draws = shows_progress_ && !is_replaying();
  while (!changed_.wait_for(lock, kInterruptPeriod, [&] { return is_closed_ || is_over(); })) {
    const auto done = dispatcher_.finished_steps() - finished_before,
               all = done + dispatcher_.unfinished_steps();
    lock.unlock();
    try {
      if (draws && !bar && drawing.try_lock()) bar.emplace();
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
  if (is_idle()) was_interrupted_ = false;
  changed_.notify_all();
}

std::pair<ArrayId, std::uint64_t> Context::add_array(NewArray array, std::shared_ptr<Lease> lease) {
  const auto lock = enter();
  const auto base = home_->add(next_array_, array.bytes, array.source);
  planner_.add_array(next_array_, array.bytes, base, array.source != nullptr);
  record_.add_array(next_array_, array.bytes, base, array.source);
  leases_[next_array_] = std::move(lease);
  if (!array.description.empty())
    names_[next_array_] = fmt::format("array {} ({})", ++named_arrays_, array.description);
  return {std::exchange(next_array_, successor(next_array_)), base};
}

KernelId Context::add_kernel(const ptx::Image& image) {
  const auto lock = enter();
  planner_.add_kernel(next_kernel_, std::make_shared<ptx::Image>(image));
  if (journal_) journal_->name(next_kernel_, image.name);
  if (tracer_) tracer_->name(next_kernel_, image.name);
  return std::exchange(next_kernel_, successor(next_kernel_));
}

void Context::discard(std::function<void()> work) noexcept {
  if (is_inherited()) return;
  const Lock lock(mutex_);
  if (is_closed_) return;
  if (is_recovering_ && !is_replaying()) return deferred_.push_back(std::move(work));
  plan_queue();
  work();
  advance();
}

void Context::release_array(ArrayId array) {
  const auto operation = dispatcher_.add(planner_.free_array(array));
  leases_.extract(array).mapped()->revoke(true, false);
  dispatcher_.hold(operation);
  dispatcher_.release(operation, [this, array] { ledger_.forget(array); });
}

void Context::free_array(ArrayId array) noexcept {
  discard([this, array] {
    preserve_for_freeing(array);
    record_.free_array(array);
    release_array(array);
    names_.erase(array);
    if (journal_) journal_->forget(array);
  });
}

void Context::drop_kernel(KernelId kernel) noexcept {
  discard([this, kernel] {
    if (tracer_) tracer_->forget(kernel);
    dispatcher_.add(planner_.drop_kernel(kernel));
  });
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
  return with_cause_of_loss(planner_, dispatcher_, [this] { return planner_.limits(); });
}

/// Returns without the space if the operation is worth another try.
void Context::reserve(Lock& lock, const NeedsDisk& need) {
  const bool was_freeing = planner_.is_freeing();
  const auto failure = dispatcher_.take_answer(await(lock, planner_.reserve(need))).failure;
  if (!failure || failure->kind == ErrorKind::Worker) return;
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
  // The caller is in a visit, for which a recovery waits.
  const Lock lock(mutex_);
  if (is_closed_ || is_recovering_ || !leases_.contains(array)) return;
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
    await_recovery(lock);
    try {
      return with_cause_of_loss(planner_, dispatcher_, attempt);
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

void Context::consult(const std::function<void(Planner&)>& work) {
  const auto lock = enter();
  plan_queue();
  work(planner_);
}

bool Context::is_busy() {
  const auto lock = enter();
  return !is_idle() || !queue_.empty() || planner_.chain().has_calls();
}

Context::History Context::history() {
  const Lock lock(mutex_);
  if (!is_closed_ && !is_inherited() && !is_recovering_) plan_queue();
  return {status_now(), journal_ ? journal_->entries() : std::vector<Journal::Entry>()};
}

void Context::sync() {
  auto lock = enter();
  plan_queue();
  planner_.policy().synchronize();
  wait(lock, [this] { return is_idle(); });
  ledger_.raise_unseen();
}

Context::Status Context::status() {
  auto lock = enter();
  plan_queue();
  wait(lock, [this] { return is_idle(); });
  return status_now();
}

Context::Status Context::status_now() const {
  Status status{planner_.statistics()};
  status.statistics.bytes_to_files = bytes_to_files_;
  status.statistics.launches -= rerun_launches_;
  status.pieces_rerun = rerun_pieces_;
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
    auto finished = dispatcher_.finished_steps();
    auto last_progress = wire::Clock::now();
    wait(lock, [&] {
      if (std::exchange(finished, dispatcher_.finished_steps()) != dispatcher_.finished_steps())
        last_progress = wire::Clock::now();
      return is_idle() || was_interrupted_ ||
             (!is_saving() && wire::Clock::now() > last_progress + kStallTime);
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
  const auto has_output = [this] {
    return is_saving() || !dispatcher_.transcript().is_complete() || is_recovering_;
  };
  while (!is_closed_ && !was_interrupted_ && has_output()) {
    const auto finished = dispatcher_.finished_steps();
    const auto has_moved = [&] {
      return is_closed_ || !has_output() || dispatcher_.finished_steps() > finished;
    };
    if (!changed_.wait_for(lock, kStallTime, has_moved) && !is_saving()) return;
  }
}

void Context::stop() noexcept {
  if (is_inherited()) return;
  const std::scoped_lock only_once(stopping_);
  if (const Lock lock(mutex_); std::exchange(is_closed_, true)) return;
  changed_.notify_all();
  doorbell_.ring();
  listener_.join();
  if (recoverer_.joinable()) recoverer_.join();
  for (const auto& [array, lease] : leases_) lease->revoke(true, false);
  if (const Lock lock(mutex_); !dispatcher_.transcript().is_complete()) dispatcher_.transcript().give_up();
  if (const Lock lock(mutex_); tracer_) tracer_->flush();
  crew_.dismiss();
  home_.reset();
  const Lock lock(mutex_);
  record_ = Record(false);
}

}  // namespace outspan

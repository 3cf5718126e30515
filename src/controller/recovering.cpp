// How a context computes again what it has lost with a worker.
//
// A loss first spoils arrays as any failure does. Meanwhile the program's calls wait. Once all steps have
// ended, a thread of the context makes those arrays afresh and replays the record. Only what stays spoilt is
// an error.
#include <fmt/format.h>

#include "base/interrupt.hpp"
#include "base/text.hpp"
#include "controller/context.hpp"
#include "controller/launcher.hpp"

namespace outspan {
namespace {

/// A launch that kills every worker it meets must not get to meet them all.
constexpr int kMostReplays = 3;
constexpr std::size_t kMostNamedArrays = 8;

/// Another worker has been lost.
struct Overtaken : std::exception {};

}  // namespace

bool Context::is_replaying() const { return is_recovering_ && std::this_thread::get_id() == recoverer_id_; }

void Context::await_recovery(Lock& lock) {
  if (is_recovering_ && !is_replaying()) wait(lock, [this] { return !is_recovering_; });
}

bool Context::will_retry(StepId operation) const {
  return is_recovering_ && !is_replaying() && ledger_.trouble_of(operation) == dispatcher_.loss();
}

void Context::lose(WorkerId worker, const std::string& reason) {
  losses_.push_back(fmt::format("Worker {} was lost: {}{}", crew_.members[worker].name, reason,
                                reason.ends_with('.') ? "" : "."));
  plan_queue();
  if (!is_recovering_) {
    // The thread has nothing left to do but to end.
    if (recoverer_.joinable()) recoverer_.join();
    is_recovering_ = true;
    recoverer_ = std::thread([this] { recover(); });
    recoverer_id_ = recoverer_.get_id();
  }
  dispatcher_.lose(worker,
                   joined(losses_, " ") + " Overwrite what only it held or was writing, or connect again.");
  advance();
}

void Context::recover() noexcept {
  ignore_interrupts_on_this_thread();
  Lock lock(mutex_);
  const auto before = planner_.statistics();
  const auto launches = called_launches_;
  std::set<ArrayId> unfinished;
  std::string obstacle;
  record_.drop_checkpoint();
  // Each round but the last ends in another loss or in a replay, after which the next finds nothing to do.
  for (int replays = 0; !is_closed_;) {
    try {
      const auto losses = losses_.size();
      settle(lock, unfinished);
      if (losses != losses_.size()) continue;
      if (!obstacle.empty() || planner_.living_workers() == 0) break;
      auto replay = prepare_replay(lock);
      if (losses != losses_.size()) continue;
      if (replay.arrays.empty() && replay.entries.empty()) break;
      if (++replays > kMostReplays)
        throw WorkerError("Workers kept failing while the work was being redone.");
      run_replay(lock, replay, unfinished);
    } catch (const Overtaken&) {
      continue;
    } catch (const std::exception& error) {
      if (!lock) lock.lock();
      if (!obstacle.empty()) break;
      if (planner_.living_workers() > 0) obstacle = fmt::format(" Recovery has failed: {}", error.what());
    }
  }
  if (is_closed_) return;
  const auto after = planner_.statistics();
  rerun_launches_ += after.launches - before.launches;
  rerun_pieces_ += after.pieces - before.pieces;
  launches_ = called_launches_ = launches;
  conclude_recovery(obstacle);
}

/// Waits until nothing is under way, and no lost worker can do any more harm. What a replay has left
/// `unfinished` is spoilt.
void Context::settle(Lock& lock, std::set<ArrayId>& unfinished) {
  const auto drain = [&] {
    plan_queue();
    advance();
    wait(lock, [this] { return dispatcher_.unfinished_steps() == 0; });
  };
  drain();
  for (const auto array : std::exchange(unfinished, {})) {
    if (!record_.is_freed(array)) {
      ledger_.lose({{array, kWholeArray}}, dispatcher_.loss());
    } else if (leases_.contains(array)) {
      release_array(array);
    }
  }
  for (const auto kernel : std::exchange(borrowed_kernels_, {}))
    dispatcher_.add(planner_.drop_kernel(kernel));
  for (const auto& [array, lease] : leases_) lease->revoke(true, false);
  const bool needs_fence = dispatcher_.needs_fence();
  if (needs_fence) dispatcher_.add(planner_.close_windows());
  drain();
  if (needs_fence) {
    // Until now, a late put may have undone what has been written there since.
    for (const auto& [array, bytes] : dispatcher_.fence()) {
      if (leases_.contains(array)) ledger_.lose({{array, bytes}}, dispatcher_.loss()), record_.doubt(array);
    }
  }
  if (planner_.cluster().shares_memory() && planner_.living_workers() == 0 && may_restart_)
    restart_worker(lock);
}

void Context::restart_worker(Lock& lock) {
  may_restart_ = false;
  lock.unlock();
  auto member = crew_.start_successor(home_->shared());
  lock.lock();
  if (is_closed_ || member.welcome.devices.size() != planner_.cluster().devices.size()) return;
  planner_.restart(WorkerId{}, member.welcome.devices);
  crew_.members.front() = std::move(member);
  dispatcher_.revive(WorkerId{});
  may_restart_ = true;
  doorbell_.ring();
}

/// What is in place in the arrays that will be made afresh has to be copied first.
Record::Replay Context::prepare_replay(Lock& lock) {
  const auto spoilt = ledger_.spoilt_by(dispatcher_.loss());
  for (const auto array : ledger_.take_spoilt()) record_.abandon(array);
  for (const auto array : std::views::keys(leases_)) {
    if (ledger_.is_spoilt_otherwise(array, dispatcher_.loss()) ||
        ledger_.is_spoilt(array, record_.doubtful(array)))
      record_.abandon(array);
  }
  while (true) {
    auto replay = record_.replay(spoilt, ledger_.lost_launches(), mappings_.arrays());
    const auto is_copied = [this](ArrayId array) { return record_.in_place(array).empty(); };
    if (std::ranges::all_of(replay.arrays, is_copied)) return replay;
    for (const auto array : replay.arrays) {
      record_.preserve(array, kWholeArray, true, [this](ArrayId own, const Region& bytes) {
        return leases_.contains(own) ? copy_out(own, bytes) : std::nullopt;
      });
    }
    wait(lock, [this] { return dispatcher_.unfinished_steps() == 0; });
  }
}

void Context::restore(ArrayId array, const Record::Image& image) {
  for (const auto& part : image.parts) {
    const auto& bytes = part.copy->bytes();
    visit(array, {{}, bytes, bytes}, [] {}, {[&](const Pages& pages) { part.copy->restore(pages); }});
  }
}

/// Arrays keep their ids and addresses, which launches and other arrays may hold.
void Context::run_replay(Lock& lock, const Record::Replay& replay, std::set<ArrayId>& unfinished) {
  const auto losses = losses_.size();
  const auto unlocked = [&](const std::function<void()>& work) {
    if (losses != losses_.size()) throw Overtaken();
    lock.unlock();
    try {
      work();
    } catch (const Error&) {
      lock.lock();
      if (losses == losses_.size()) throw;
      throw Overtaken();
    }
    lock.lock();
  };
  const auto make = [&](ArrayId array, std::shared_ptr<Lease> lease) {
    const auto& birth = record_.birth(array);
    const auto source = birth.origin ? replay.sources.at(array) : nullptr;
    home_->add(array, birth.bytes, source, birth.base);
    planner_.add_array(array, birth.bytes, birth.base, source != nullptr);
    leases_[array] = std::move(lease);
  };

  unfinished = replay.arrays;
  std::map<ArrayId, std::shared_ptr<Lease>> living;
  for (const auto array : replay.arrays) {
    if (!record_.is_freed(array)) living[array] = leases_.at(array), release_array(array);
  }
  advance();
  wait(lock, [this] { return dispatcher_.unfinished_steps() == 0; });
  for (const auto& [array, lease] : living) make(array, lease);
  for (const auto array : std::views::keys(living)) unlocked([&] { restore(array, record_.image(array)); });

  std::map<ArrayId, const Record::Entry*> last_uses;
  for (const auto* entry : replay.entries) {
    for (const auto& use : entry->uses) last_uses[use.array] = entry;
  }
  for (const auto* entry : replay.entries) {
    for (const auto& use : entry->uses) {
      if (leases_.contains(use.array)) continue;
      make(use.array, std::make_shared<Lease>());
      unlocked([&] { restore(use.array, record_.image(use.array)); });
    }
    if (const auto* calls = std::get_if<Record::Calls>(&entry->action)) {
      auto parameters = calls->parameters.begin();
      for (std::size_t i = 0; i < calls->order.size(); ++i) {
        auto link = calls->links[calls->order[i]];
        std::copy_n(parameters, link.launch.parameters.size(), link.launch.parameters.begin());
        parameters += std::ssize(link.launch.parameters);
        prepare_call(*link.launcher, calls->first_number + i);
        unlocked([&] { link.launcher->launch(*this, link.launch, limits(), [] {}); });
      }
    } else if (const auto* image = std::get_if<Record::ImagePtr>(&entry->action)) {
      unlocked([&] { restore(entry->uses.front().array, **image); });
    } else {
      unlocked(std::get<Record::Deed>(entry->action).redo);
    }
    for (const auto& use : entry->uses) {
      if (record_.is_freed(use.array) && last_uses.at(use.array) == entry && leases_.contains(use.array))
        plan_queue(), release_array(use.array);
    }
  }
  unfinished.clear();
}

/// A launch keeps its number, and its kernel may have been dropped.
void Context::prepare_call(const Launcher& launcher, std::uint64_t number) {
  for (std::size_t i = 0; i < launcher.ids().size(); ++i) {
    if (planner_.has_kernel(launcher.ids()[i])) continue;
    planner_.add_kernel(launcher.ids()[i], std::make_shared<ptx::Image>(launcher.builds()[i].image));
    if (tracer_) tracer_->name(launcher.ids()[i], launcher.builds()[i].image.name);
    borrowed_kernels_.push_back(launcher.ids()[i]);
  }
  if (number != called_launches_ + 1) {
    plan_queue();
    launches_ = called_launches_ = number - 1;
  }
}

void Context::conclude_recovery(const std::string& obstacle) {
  const auto loss = dispatcher_.loss();
  const auto spoilt = ledger_.spoilt_by(loss);
  std::vector<std::string> names;
  for (const auto array : spoilt) {
    record_.abandon(array);
    if (names.size() < kMostNamedArrays && names_.contains(array)) names.push_back(names_.at(array));
  }
  if (spoilt.size() > names.size() && !names.empty())
    names.push_back(fmt::format("{} more", spoilt.size() - names.size()));
  const bool has_failed_errands = end_owed_errands();
  const auto cause = joined(std::exchange(losses_, {}), " ");
  if (spoilt.empty() && ledger_.lost_launches().empty() && !has_failed_errands) {
    loss->is_seen = true;
    loss->failure.message = cause + " Read the arrays that you need, and connect again.";
    static_cast<void>(std::fputs(("outspan: " + cause + " No data is lost.\n").c_str(), stderr));
  } else {
    const auto what = names.empty() ? std::string("Some of the work that was under way is gone.")
                                    : fmt::format("Some or all of these arrays is gone: {}.", joined(names));
    const auto* cure = planner_.living_workers() == 0 ? "Read the others, and connect again."
                       : spares_no_copy_              ? "Overwrite that, or connect again."
                                         : "Overwrite that, or connect again; recovery=on keeps more copies.";
    loss->failure.message = fmt::format("{}{} {} {}", cause, obstacle, what, cure);
    loss->is_seen = loss->is_listed = false;
    ledger_.list(loss);
  }
  dispatcher_.end_loss();
  is_recovering_ = false;
  for (const auto& work : std::exchange(deferred_, {})) work();
  advance();
}

}  // namespace outspan

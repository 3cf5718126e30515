// The thread that reads what a context's workers report, and notices when one is lost.
#include <fmt/format.h>

#include "controller/context.hpp"

namespace outspan {

/// Silence is counted in this thread's own beats. So a controller that was suspended, or kept from listening,
/// does not blame its workers.
void Context::listen() {
  const auto period = wire::beat_period(timeout_);
  IdVector<WorkerId, unsigned> silent_beats(crew_.members.size());
  auto next_beat = wire::Clock::now() + period;
  while (true) {
    std::vector<WorkerId> living;
    std::vector<pollfd> wanted;
    auto patience = std::max<std::int64_t>(
        std::chrono::ceil<std::chrono::milliseconds>(next_beat - wire::Clock::now()).count(), 0);
    {
      const Lock lock(mutex_);
      if (is_closed_) return;
      if (const auto pause = tend_queue(); pause >= 0) patience = std::min<std::int64_t>(patience, pause);
      for (const auto id : crew_.members.ids()) {
        if (!dispatcher_.is_lost(id)) living.push_back(id);
      }
    }
    for (const auto id : living) wanted.push_back(crew_.members[id].channel->interest());
    wanted.push_back({doorbell_.descriptor(), POLLIN, 0});
    if (poll(wanted.data(), wanted.size(), static_cast<int>(patience)) < 0) continue;
    if (wanted.back().revents != 0) doorbell_.reset();
    const bool is_beat = wire::Clock::now() >= next_beat;
    if (is_beat) next_beat = wire::Clock::now() + period;
    for (std::size_t i = 0; i < living.size(); ++i) {
      auto& silence = silent_beats[living[i]];
      if ((wanted[i].revents & ~POLLOUT) != 0) silence = 0;
      if (wanted[i].revents != 0) hear(living[i]);
      if (is_beat && ++silence > wire::kMostSilentBeats) {
        silence = 0;
        part_with(living[i], fmt::format("it gave no sign of life within {:g} s",
                                         std::chrono::duration<double>(timeout_).count()));
      }
    }
  }
}

void Context::hear(WorkerId worker) {
  if (const Lock lock(mutex_); dispatcher_.is_lost(worker)) return;
  auto& member = crew_.members[worker];
  std::string reason;
  try {
    while (const auto message = member.channel->receive()) {
      Lock lock(mutex_, std::defer_lock);
      if (!message->empty()) {  // Otherwise it is a heartbeat.
        const auto report = wire::decode<wire::Report>(*message);
        if (!report.collapse.empty()) throw WorkerError(reason = report.collapse);
        lock.lock();
        if (is_closed_) return;
        if (const auto culprit = dispatcher_.unreachable(worker, report)) {
          lock.unlock();
          part_with(*culprit, fmt::format("{} reports: {}", member.name, report.failure->message));
          if (*culprit == worker) return;
          lock.lock();
          if (is_closed_) return;
        }
        dispatcher_.report(worker, report);
        if (journal_) journal_->time(report.step, std::chrono::nanoseconds(report.nanoseconds));
      }
      if (member.channel->has_message()) continue;
      if (!lock) lock.lock();
      if (is_closed_) return;
      advance();
    }
  } catch (const std::exception& error) {
    part_with(worker, reason.empty() ? error.what() : reason, reason.empty());
  }
}

void Context::part_with(WorkerId worker, std::string reason, bool has_ended) {
  if (const Lock lock(mutex_); dispatcher_.is_lost(worker)) return;
  auto& member = crew_.members[worker];
  // Hanging up ends it too, which says nothing about the cause.
  has_ended |= member.process && member.process->has_ended();
  member.channel->hang_up();
  if (member.process) {
    if (auto end = member.process->stop(); has_ended && !end.empty()) reason = std::move(end);
  }
  const Lock lock(mutex_);
  if (!is_closed_) lose(worker, reason);
}

}  // namespace outspan

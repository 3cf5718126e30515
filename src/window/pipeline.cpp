#include "window/pipeline.hpp"

#include <fmt/format.h>

namespace outspan::window {
namespace {

/// So many transfers take turns, so that a short one does not wait for a long one to end.
constexpr std::ptrdiff_t kJobsInTurn = 8;

Failure refusal(Answer answer, const std::string& peer_name) {
  if (answer == Answer::OutOfBounds) return {ErrorKind::Internal, kOutsideWindow};
  const auto* reason = answer == Answer::NoWindow
                           ? "it has closed that window. Please report it"
                           : "one process could not read the other's memory. Check that both run";
  return {ErrorKind::Worker, fmt::format("A transfer with {} failed: {}.", peer_name, reason)};
}

void check(const Transfer& transfer) {
  if (!transfer.in_window.fits(WindowKey::of(transfer.window.key).bytes)) throw InternalError(kOutsideWindow);
  if (!transfer.in_local.fits(transfer.local.size()))
    throw InternalError("A transfer reaches outside its local memory. Please report it.");
  if (transfer.in_local.bytes() != transfer.in_window.bytes())
    throw InternalError("The two sides of a transfer differ in size. Please report it.");
}

}  // namespace

Pipeline::Job& Pipeline::add(Transfer transfer, Completion completion) {
  if (jobs_.empty()) stall_.reset();
  const auto serial = next_serial_++;
  return jobs_[serial] = {serial, std::move(transfer), std::move(completion)};
}

void Pipeline::start(Transfer transfer, Completion completion) {
  admit(add(std::move(transfer), std::move(completion)));
}

void Pipeline::start(RemoteWindow window, Message put, Completion completion) {
  auto& job = add({Transfer::Direction::Put, std::move(window)}, std::move(completion));
  job.packed = std::move(put);
  admit(job);
}

void Pipeline::admit(Job& job) {
  try {
    check(job.transfer);
    if (fault_) return end_with_fault(job);
    job.window = WindowKey::of(job.transfer.window.key).window;
    job.in_window = Layout::Cursor(job.transfer.in_window);
    job.in_local = Layout::Cursor(job.transfer.in_local);
    if (job.packed || !job.in_window.is_at_end()) {
      link_.reach(job.transfer.window);
      return unsent_.push_back(&job);
    }
  } catch (...) {
    job.failure = current_failure();
  }
  ended_.push_back(&job);
}

void Pipeline::after_all(Completion completion) {
  waiting_.emplace_back(next_serial_, std::move(completion));
}

bool Pipeline::send() {
  const auto first = next_ticket_;
  while (!unsent_.empty() && !barrier_ && in_flight_.size() < link_.most_in_flight()) {
    auto* job = unsent_.front();
    send_chunk(*job);
    unsent_.pop_front();
    if (!job->in_window.is_at_end())
      unsent_.insert(unsent_.begin() + std::min(std::ssize(unsent_), kJobsInTurn - 1), job);
  }
  return next_ticket_ != first;
}

void Pipeline::send_chunk(Job& job) {
  const auto ticket = next_ticket_++;
  auto& chunk = in_flight_[ticket] = {&job, job.in_local};
  ++job.unanswered;
  if (job.packed) {
    barrier_ = ticket;  // A link need not keep its messages in order.
    return link_.send(ticket, std::move(*job.packed));
  }
  const auto run = std::min({job.in_window.run().size(), job.in_local.run().size(), kShortcutBytes});
  if (run < kLongRunBytes || !link_.has_shortcut()) return link_.send(ticket, cut_message(job, chunk));
  link_.move(ticket, {&job.transfer, Place::of(job.window, job.in_window.take(run)),
                      &job.transfer.local[job.in_local.take(run).begin]});
}

Message Pipeline::cut_message(Job& job, Chunk& chunk) {
  // A message ends with a long run of its source, which then need not be packed.
  const auto source = (job.is_put() ? job.in_local : job.in_window).run();
  const bool is_long = source.size() >= kLongRunBytes;
  const auto most_bytes = is_long ? source.size() : kUnlimited;
  std::vector<Place> places;
  std::uint64_t bytes = 0;
  while (!job.in_window.is_at_end() && bytes < most_bytes) {
    const auto used = bytes + (places.size() + 1) * sizeof(Place);
    if (used >= kMessageBytes) break;
    places.push_back(
        Place::of(job.window, job.in_window.take(std::min(kMessageBytes - used, most_bytes - bytes))));
    bytes += places.back().bytes();
  }

  const bool packs = job.is_put() && (!is_long || places.size() > kMostPlacesBeforeTail);
  auto message = request(job.transfer.direction, places, packs ? bytes : 0);
  if (packs) {
    job.in_local.gather(job.transfer.local.data(), message.packed(bytes));
    return message;
  }
  job.in_local.skip(bytes);
  if (job.is_put()) {
    message.send_from(&job.transfer.local[source.begin], bytes);
  } else {
    chunk.awaited_bytes = bytes;
  }
  return message;
}

void Pipeline::take_answer(Ticket ticket, MessageView message) {
  const auto found = in_flight_.find(ticket);
  if (found == in_flight_.end()) throw wire::DamagedMessage("that nobody asked for");
  auto& [job, in_local, bytes] = found->second;
  auto answer = Answer::Done;
  wire::Decoder decoder(message.head);
  decoder(answer);
  in_local.scatter(message.data(decoder, answer == Answer::Done ? bytes : 0), job->transfer.local.data());
  take_answer(ticket, answer);
}

void Pipeline::take_answer(Ticket ticket, Answer answer) {
  auto& job = *in_flight_.extract(ticket).mapped().job;
  if (barrier_ == ticket) barrier_.reset();
  stall_.reset();
  if (answer != Answer::Done) {
    job.failure = refusal(answer, job.transfer.window.peer_name);
    job.in_window = {};
    std::erase(unsent_, &job);
  }
  if (--job.unanswered == 0 && job.in_window.is_at_end()) ended_.push_back(&job);
}

void Pipeline::end_with_fault(Job& job) {
  job.failure = {
      ErrorKind::Worker,
      fmt::format("A transfer with {} failed: {}. Check that it runs and that no firewall is in the way.",
                  job.transfer.window.peer_name, *fault_)};
  ended_.push_back(&job);
}

void Pipeline::fail(const std::string& reason) {
  if (fault_) return;
  fault_ = reason;
  link_.disconnect();
  std::map<Serial, Job*> unfinished;
  for (auto* job : std::exchange(unsent_, {})) unfinished[job->serial] = job;
  for (const auto& [ticket, chunk] : std::exchange(in_flight_, {})) unfinished[chunk.job->serial] = chunk.job;
  for (const auto& [serial, job] : unfinished) end_with_fault(*job);
}

void Pipeline::conclude(std::chrono::milliseconds most_patience) {
  if (!in_flight_.empty() || !unsent_.empty()) {
    const auto* oldest = in_flight_.empty() ? unsent_.front() : in_flight_.begin()->second.job;
    const auto patience = std::min(oldest->transfer.window.patience, most_patience);
    if (stall_.read() > patience) fail(stall_reason(patience));
  }
  for (const auto* ended : std::exchange(ended_, {})) {
    const auto job = jobs_.extract(ended->serial);
    job.mapped().completion(job.mapped().failure);
  }
  for (; !waiting_.empty() && (jobs_.empty() || jobs_.begin()->first >= waiting_.front().first);
       waiting_.pop_front())
    waiting_.front().second({});
}

}  // namespace outspan::window

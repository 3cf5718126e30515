#include "window/sealed_peer.hpp"

#include <fmt/format.h>

namespace outspan::window::sealed {
namespace {

/// No more is asked until answers come, which bounds what either side holds for the other.
constexpr std::size_t kChunksInFlight = 8;
/// So many transfers take turns, so that a short one does not wait for a long one to end.
constexpr std::size_t kJobsInFlight = 8;

constexpr const char* kOutsideWindow = "A transfer reaches outside its window. Please report it.";

Failure refusal(Answer answer, const std::string& peer_name) {
  if (answer == Answer::OutOfBounds) return {ErrorKind::Internal, kOutsideWindow};
  return {ErrorKind::Worker,
          fmt::format("A transfer with {} failed: it has closed that window. Please report it.", peer_name)};
}

}  // namespace

void Peer::prepare(Job& job) {
  WindowKey key;
  wire::Decoder(job.transfer.key)(key).finish();
  auto& ranges = job.transfer.ranges;
  const ByteRange window{job.transfer.origin, job.transfer.origin + key.bytes};
  if (!std::ranges::all_of(ranges, [&](ByteRange range) { return window.contains(range); }))
    throw InternalError(kOutsideWindow);
  std::erase_if(ranges, [](ByteRange range) { return range.empty(); });
  std::ranges::reverse(ranges);
  job.window = key.window;
}

void Peer::start(Transfer transfer, Completion completion) {
  auto job = std::make_shared<Job>(Job{std::move(transfer), std::move(completion)});
  try {
    prepare(*job);
  } catch (...) {
    job->failure = current_failure();
  }
  if (fault_) job->failure = failure_of(*job);
  if (job->failure || job->transfer.ranges.empty()) return job->finish();
  if (!is_busy()) stall_.reset();
  unsent_.push_back(std::move(job));
}

void Peer::connect(std::shared_ptr<wire::Channel> channel) {
  if (fault_ || channel_) return channel->cut_off();
  channel_ = std::move(channel);
}

Failure Peer::failure_of(const Job& job) const {
  return {ErrorKind::Worker,
          fmt::format("A transfer with {} failed: {}. Check that it runs and that no firewall is in the way.",
                      job.transfer.peer_name, *fault_)};
}

void Peer::fail(const std::string& reason) {
  if (fault_) return;
  fault_ = reason;
  if (channel_) std::exchange(channel_, nullptr)->cut_off();
  auto jobs = std::exchange(unsent_, {});
  for (const auto& chunk : std::exchange(sent_, {})) {
    if (std::ranges::count(jobs, chunk.job) == 0) jobs.push_back(chunk.job);
  }
  for (const auto& job : jobs) job->completion(failure_of(*job));
}

Peer::Chunk Peer::cut_chunk(const std::shared_ptr<Job>& job) {
  Chunk chunk{job, {job->is_put(), job->window}};
  auto& ranges = job->transfer.ranges;
  while (!ranges.empty() && chunk.bytes < kChunkBytes && chunk.request.rows.size() < kChunkRows) {
    const auto length = std::min(ranges.back().size(), kChunkBytes - chunk.bytes);
    chunk.request.rows.emplace_back(ranges.back().begin - job->transfer.origin, length);
    chunk.bytes += length;
    ranges.back().begin += length;
    if (ranges.back().empty()) ranges.pop_back();
  }
  return chunk;
}

void Peer::send_request() {
  const auto job = unsent_.front();
  const auto& [_, request, bytes] = sent_.emplace_back(cut_chunk(job));
  ++job->unanswered;
  unsent_.pop_front();
  if (!job->transfer.ranges.empty())
    unsent_.insert(unsent_.begin() + std::ssize(unsent_ | std::views::take(kJobsInFlight - 1)), job);

  wire::Encoder message(sizeof request + std::span(request.rows).size_bytes() + (request.is_put ? bytes : 0));
  message(request);
  if (request.is_put) {
    const auto pass = fence_.pass(id_);
    for (const auto& [offset, length] : request.rows) message.append(job->local(offset), length);
  }
  channel_->send(message.take());
}

void Peer::take_answer(const Bytes& message) {
  if (sent_.empty()) throw wire::DamagedMessage("that nobody asked for");
  const auto& [_, request, bytes] = sent_.front();
  const auto job = sent_.front().job;
  auto answer = Answer::Done;
  wire::Decoder decoder(message);
  decoder(answer);
  const bool has_payload = answer == Answer::Done && !request.is_put;
  const auto* payload = decoder.take(has_payload ? bytes : 0).data();
  decoder.finish();
  if (const auto pass = fence_.pass(id_); has_payload) {
    for (const auto& [offset, length] : request.rows)
      std::memcpy(job->local(offset), std::exchange(payload, payload + length), length);
  }
  sent_.pop_front();
  stall_.reset();
  if (answer != Answer::Done) {
    job->failure = refusal(answer, job->transfer.peer_name);
    job->transfer.ranges.clear();
    std::erase(unsent_, job);
  }
  if (--job->unanswered == 0 && job->transfer.ranges.empty()) job->finish();
}

void Peer::advance(bool is_ready) {
  try {
    // This ends, as no more is asked meanwhile.
    while (const auto message = is_ready && channel_ ? channel_->receive() : std::nullopt)
      take_answer(*message);
    while (channel_ && !unsent_.empty() && sent_.size() < kChunksInFlight) send_request();
  } catch (const std::exception& error) {
    fail(error.what());
  }
  if (!is_busy()) return;
  const auto patience = (sent_.empty() ? unsent_.front() : sent_.front().job)->transfer.patience;
  if (stall_.read() > patience) fail(stall_reason(patience));
}

}  // namespace outspan::window::sealed

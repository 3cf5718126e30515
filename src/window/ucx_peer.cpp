#include "window/ucx_peer.hpp"

#include <fmt/format.h>

#include <cstring>

namespace outspan::window {
namespace {

/// Transfers are cut up and pipelined, which bounds what UCX holds for one peer.
constexpr std::uint64_t kChunkBytes = 4 << 20;
constexpr std::size_t kChunksInFlight = 8, kMessagesInFlight = 32, kJobsInFlight = 8;

using KeyHeader = std::array<std::uint64_t, 3>;

ByteRange take_from_last(std::vector<ByteRange>& ranges, std::uint64_t most_bytes) {
  auto& last = ranges.back();
  const ByteRange part{last.begin, last.begin + std::min(last.size(), most_bytes)};
  last.begin = part.end;
  if (last.empty()) ranges.pop_back();
  return part;
}

}  // namespace

Bytes UcxKey::packed() const {
  const KeyHeader header{start, bytes, worker_address.size()};
  Bytes key(sizeof header + worker_address.size() + access_key.size());
  std::memcpy(key.data(), header.data(), sizeof header);
  std::ranges::copy(access_key, std::ranges::copy(worker_address, key.begin() + sizeof header).out);
  return key;
}

UcxKey UcxKey::unpack(const Bytes& packed) {
  KeyHeader header{};
  if (packed.size() >= sizeof header) std::memcpy(header.data(), packed.data(), sizeof header);
  if (header[2] == 0 || packed.size() - sizeof header < header[2])
    throw InternalError("A window's key is damaged. Please report it.");
  const auto address = packed.begin() + sizeof header,
             access = address + static_cast<std::ptrdiff_t>(header[2]);
  return {header[0], header[1], {address, access}, {access, packed.end()}};
}

void UcxPeer::connect(const Bytes& address) {
  const auto on_error = [](void* self, ucp_ep_h, ucs_status_t status) {
    static_cast<UcxPeer*>(self)->fault_ = status;
  };
  const ucp_ep_params_t parameters{.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS |
                                                 UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                                                 UCP_EP_PARAM_FIELD_ERR_HANDLER,
                                   .address = reinterpret_cast<const ucp_address_t*>(address.data()),
                                   .err_mode = UCP_ERR_HANDLING_MODE_PEER,
                                   .err_handler = {on_error, this}};
  fault_ = ucx().ucp_ep_create(worker_, &parameters, &endpoint_);
  uses_messages_ = fault_ == UCS_OK && UcxMessenger::is_needed_for(endpoint_);
}

/// Afterwards nothing more arrives in local memory.
void UcxPeer::disconnect() {
  if (endpoint_ == nullptr) return;
  for (const auto& job : jobs_) {
    for (const auto ticket : job.tickets) messenger_.give_up(ticket);
  }
  const ucp_request_param_t by_force{.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                     .flags = UCP_EP_CLOSE_FLAG_FORCE};
  auto* closing = ucx().ucp_ep_close_nbx(std::exchange(endpoint_, nullptr), &by_force);
  if (UCS_PTR_IS_PTR(closing)) {
    while (ucx().ucp_request_check_status(closing) == UCS_INPROGRESS) ucx().ucp_worker_progress(worker_);
    ucx().ucp_request_free(closing);
  }
  for (auto& job : jobs_) {
    for (auto* request : job.requests) ucx().ucp_request_free(request);
    if (job.access != nullptr) ucx().ucp_rkey_destroy(job.access);
  }
}

void UcxPeer::prepare(Job& job) {
  const auto key = UcxKey::unpack(job.transfer.key);
  const ByteRange window{job.transfer.origin, job.transfer.origin + key.bytes};
  if (!std::ranges::all_of(job.transfer.ranges, [&](ByteRange range) { return window.contains(range); }))
    throw InternalError("A transfer reaches outside its window. Please report it.");
  std::ranges::reverse(job.transfer.ranges);
  job.remote_start = key.start - window.begin;
  job.needs_flush = job.transfer.direction == Transfer::Direction::Put;
  if (fault_ == UCS_OK && endpoint_ == nullptr) connect(key.worker_address);
  if (fault_ == UCS_OK) fault_ = ucx().ucp_ep_rkey_unpack(endpoint_, key.access_key.data(), &job.access);
}

void UcxPeer::start(Transfer transfer, Completion completion) {
  Job job{std::move(transfer), std::move(completion)};
  try {
    prepare(job);
  } catch (...) {
    return job.completion(current_failure());
  }
  if (jobs_.empty()) stall_.reset();
  jobs_.push_back(std::move(job));
}

ucs_status_ptr_t UcxPeer::issue(Job& job) {
  const ucp_request_param_t plain{};
  auto& ranges = job.transfer.ranges;
  if (ranges.empty()) {  // A put that has finished has only left.
    job.needs_flush = false;
    return ucx().ucp_ep_flush_nbx(endpoint_, &plain);
  }
  const auto part = take_from_last(ranges, kChunkBytes);
  const auto offset = part.begin, bytes = part.size();
  auto* local = job.transfer.local + offset;
  return job.transfer.direction == Transfer::Direction::Get
             ? ucx().ucp_get_nbx(endpoint_, local, bytes, job.remote_start + offset, job.access, &plain)
             : ucx().ucp_put_nbx(endpoint_, local, bytes, job.remote_start + offset, job.access, &plain);
}

bool UcxPeer::advance_by_messages(Job& job) {
  bool has_moved = false;
  for (; !job.tickets.empty() && messenger_.is_done(job.tickets.front()); has_moved = true)
    job.tickets.pop_front();
  auto& ranges = job.transfer.ranges;
  for (; fault_ == UCS_OK && job.tickets.size() < kMessagesInFlight && !ranges.empty(); has_moved = true) {
    const auto part = take_from_last(ranges, UcxMessenger::kMostBytes);
    const auto [ticket, status] =
        messenger_.start(endpoint_, job.transfer.direction, {job.transfer.local + part.begin, part.size()},
                         job.remote_start + part.begin);
    job.tickets.push_back(ticket);
    if (status != UCS_OK) fault_ = status;
  }
  return has_moved;
}

bool UcxPeer::advance(Job& job) {
  if (uses_messages_) return advance_by_messages(job);
  bool has_moved = false;
  for (; fault_ == UCS_OK && !job.requests.empty(); has_moved = true) {
    const auto status = ucx().ucp_request_check_status(job.requests.front());
    if (status == UCS_INPROGRESS) break;
    ucx().ucp_request_free(job.requests.front());
    job.requests.pop_front();
    fault_ = status;
  }
  for (; fault_ == UCS_OK && job.requests.size() < kChunksInFlight &&
         (!job.transfer.ranges.empty() || job.needs_flush);
       has_moved = true) {
    auto* request = issue(job);
    if (UCS_PTR_IS_ERR(request)) fault_ = UCS_PTR_STATUS(request);
    if (UCS_PTR_IS_PTR(request)) job.requests.push_back(request);
  }
  return has_moved;
}

void UcxPeer::watch_for_stall(bool has_moved, std::chrono::milliseconds most_patience) {
  if (fault_ != UCS_OK || jobs_.empty()) return;
  if (has_moved) return stall_.reset();
  if (const auto patience = std::min(jobs_.front().transfer.patience, most_patience);
      stall_.read() > patience) {
    fault_ = UCS_ERR_TIMED_OUT;
    stall_reason_ = stall_reason(patience);
  }
}

bool UcxPeer::advance(std::chrono::milliseconds most_patience) {
  bool has_moved = false;
  std::size_t active = 0;
  for (auto job = jobs_.begin(); job != jobs_.end() && active < kJobsInFlight;) {
    has_moved |= advance(*job);
    if (fault_ != UCS_OK) break;
    if (!job->requests.empty() || !job->tickets.empty()) {
      ++job, ++active;
      continue;
    }
    ucx().ucp_rkey_destroy(job->access);
    job->completion({});
    job = jobs_.erase(job);
  }
  watch_for_stall(has_moved, most_patience);
  if (fault_ == UCS_OK) return has_moved;
  disconnect();
  for (const auto& job : std::exchange(jobs_, {})) {
    job.completion(Failure{
        ErrorKind::Worker,
        fmt::format("A transfer with {} failed: {}. Check that it runs and that no firewall is in the way.",
                    job.transfer.peer_name,
                    stall_reason_.empty() ? ucx().ucs_status_string(fault_) : stall_reason_)});
  }
  return has_moved;
}

}  // namespace outspan::window

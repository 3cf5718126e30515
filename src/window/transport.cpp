#include "window/transport.hpp"

#include "window/pipeline.hpp"
#include "window/small_puts.hpp"
#include "window/task_queue.hpp"

namespace outspan::window {
namespace {

std::pair<Request, Completion> new_request() {
  const auto outcome = std::make_shared<std::promise<std::optional<Failure>>>();
  return {Request(outcome->get_future()),
          [outcome](std::optional<Failure> failure) { outcome->set_value(std::move(failure)); }};
}

Transfer contiguous(Transfer::Direction direction, const RemoteWindow& window, std::uint64_t offset,
                    std::span<std::byte> local) {
  return {direction, window, ByteRange{offset, offset + local.size()}, local, ByteRange{0, local.size()}};
}

}  // namespace

Transport::Transport() : tasks_(std::make_unique<TaskQueue>()) {
  small_puts_ = std::make_unique<SmallPuts>([this](RemoteWindow window, Message put, Completion completion) {
    tasks_->post([this, window = std::move(window), put = std::move(put),
                  completion = std::move(completion)]() mutable {
      pipeline(window.peer).start(window, std::move(put), std::move(completion));
    });
  });
}

Transport::~Transport() = default;

void Transport::start(Transfer transfer, Completion completion) {
  const auto peer = transfer.window.peer;
  small_puts_->send(peer);
  tasks_->post([this, peer, transfer = std::move(transfer), completion = std::move(completion)]() mutable {
    pipeline(peer).start(std::move(transfer), std::move(completion));
  });
}

Request Transport::start(Transfer transfer) {
  auto [request, completion] = new_request();
  start(std::move(transfer), std::move(completion));
  return request;
}

void Transport::get(const RemoteWindow& window, std::uint64_t offset, std::span<std::byte> into) {
  start(contiguous(Transfer::Direction::Get, window, offset, into)).wait();
}

void Transport::put(const RemoteWindow& window, std::uint64_t offset, std::span<const std::byte> bytes) {
  if (bytes.empty()) return;
  if (bytes.size() <= SmallPuts::kMostBytes) return small_puts_->add(window, offset, bytes);
  const std::span only_read(const_cast<std::byte*>(bytes.data()), bytes.size());
  start(contiguous(Transfer::Direction::Put, window, offset, only_read)).wait();
}

void Transport::flush(WorkerId peer) {
  small_puts_->send(peer);
  const auto flushed = new_request();
  tasks_->post([this, peer, completion = flushed.second] { pipeline(peer).after_all(completion); });
  flushed.first.wait();
  if (const auto failure = small_puts_->take_failure(peer)) throw Error(*failure);
}

}  // namespace outspan::window

#include "window/small_puts.hpp"

namespace outspan::window {
namespace {

constexpr std::size_t kMostUnanswered = 4;

}  // namespace

void SmallPuts::add(const RemoteWindow& window, std::uint64_t offset, std::span<const std::byte> bytes) {
  const auto key = WindowKey::of(window.key);
  if (offset > key.bytes || bytes.size() > key.bytes - offset) throw InternalError(kOutsideWindow);
  std::unique_lock lock(mutex_);
  auto& batch = batches_[window.peer];
  const auto has_room = [&] { return batch.bytes() + sizeof(Place) + bytes.size() <= kMessageBytes; };
  if (!has_room()) {
    answered_.wait(lock, [&] { return batch.unanswered < kMostUnanswered; });
    if (!has_room()) send(batch);
  }
  if (batch.places.empty()) batch.window = window;
  batch.places.emplace_back() = {key.window, offset, 0, static_cast<std::uint32_t>(bytes.size())};
  batch.data.insert(batch.data.end(), bytes.begin(), bytes.end());
}

void SmallPuts::send(WorkerId peer) {
  const std::scoped_lock lock(mutex_);
  if (auto& batch = batches_[peer]; !batch.places.empty()) send(batch);
}

void SmallPuts::send(Batch& batch) {
  auto put = request(Transfer::Direction::Put, batch.places, batch.data.size());
  std::memcpy(put.packed(batch.data.size()).data(), batch.data.data(), batch.data.size());
  sender_(batch.window, std::move(put), [this, &batch](std::optional<Failure> failure) {
    const std::scoped_lock lock(mutex_);
    if (!batch.failure) batch.failure = std::move(failure);
    --batch.unanswered;
    answered_.notify_all();
  });
  ++batch.unanswered;
  batch.places.clear();
  batch.data.clear();
}

std::optional<Failure> SmallPuts::take_failure(WorkerId peer) {
  const std::scoped_lock lock(mutex_);
  return std::exchange(batches_[peer].failure, std::nullopt);
}

}  // namespace outspan::window

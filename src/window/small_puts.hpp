#pragma once
#include <atomic>
#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include "window/messages.hpp"

namespace outspan::window {

/// Gathers small puts into one message for each peer. Safe to use from any thread.
class SmallPuts {
public:
  /// The longest put that is gathered.
  static constexpr std::uint64_t kMostBytes = 4 << 10;
  /// Takes a peer's messages in order, and must not wait.
  using Sender = std::function<void(RemoteWindow, Message, Completion)>;

  explicit SmallPuts(Sender sender) : sender_(std::move(sender)) {}

  /// Copies the bytes, which are not none. Waits if the peer has fallen behind. Throws InternalError.
  void add(const RemoteWindow& window, std::uint64_t offset, std::span<const std::byte> bytes);
  /// Sends what has gathered.
  void send(WorkerId peer);
  /// The first failure since the last call.
  std::optional<Failure> take_failure(WorkerId peer);

private:
  /// A std::mutex would take most of a put's time. Nobody waits while holding this one.
  class SpinLock {
  public:
    void lock() {
      while (is_held_.exchange(true, std::memory_order_acquire)) std::this_thread::yield();
    }
    void unlock() { is_held_.store(false, std::memory_order_release); }

  private:
    std::atomic<bool> is_held_ = false;
  };
  struct Batch {
    RemoteWindow window;  // of its first put
    std::vector<Place> places;
    std::vector<std::byte> data;
    std::size_t unanswered = 0;
    std::optional<Failure> failure;

    std::uint64_t bytes() const { return places.size() * sizeof(Place) + data.size(); }
  };

  void send(Batch& batch);

  Sender sender_;
  SpinLock mutex_;
  std::condition_variable_any answered_;
  std::map<WorkerId, Batch> batches_;
};

}  // namespace outspan::window

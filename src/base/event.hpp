#pragma once
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

namespace outspan {

/// Something that happens once. Safe to use from any thread.
class Event {
public:
  virtual ~Event() = default;

  void signal();
  /// Runs `action` on the thread that signals, or at once if the event has happened.
  void then(std::function<void()> action);

private:
  std::mutex mutex_;
  bool happened_ = false;
  std::vector<std::function<void()>> actions_;
};

using EventPtr = std::shared_ptr<Event>;

/// Runs `action` once all of `events` have happened.
void after_all(const std::vector<EventPtr>& events, std::function<void()> action);

}  // namespace outspan

#include "base/event.hpp"

#include <atomic>

namespace outspan {

void Event::signal() {
  std::vector<std::function<void()>> actions;
  {
    const std::lock_guard lock(mutex_);
    happened_ = true;
    actions.swap(actions_);
  }
  for (const auto& action : actions) action();
}

void Event::then(std::function<void()> action) {
  {
    const std::lock_guard lock(mutex_);
    if (!happened_) {
      actions_.push_back(std::move(action));
      return;
    }
  }
  action();
}

void after_all(const std::vector<EventPtr>& events, std::function<void()> action) {
  struct Countdown {
    std::atomic<std::size_t> left;
    std::function<void()> action;
  };
  const auto countdown = std::make_shared<Countdown>();
  countdown->left = events.size() + 1;
  countdown->action = std::move(action);
  const auto arrive = [countdown] {
    if (--countdown->left == 0) countdown->action();
  };
  for (const auto& event : events) event->then(arrive);
  arrive();
}

}  // namespace outspan

#pragma once
#include <poll.h>

#include <functional>
#include <mutex>

#include "base/posix.hpp"

namespace outspan::window {

/// Work for a transport's thread, in order. Any thread may post it.
class TaskQueue {
public:
  void post(std::function<void()> task) {
    std::unique_lock lock(mutex_);
    tasks_.push_back(std::move(task));
    const bool is_first = tasks_.size() == 1;
    lock.unlock();
    if (is_first) doorbell_.ring();
  }

  /// What the thread polls for before it sleeps. After the event, it calls `acknowledge` and then `take`.
  pollfd interest() const { return {doorbell_.descriptor(), POLLIN, 0}; }
  void acknowledge() const { doorbell_.reset(); }
  void wake() const { doorbell_.ring(); }

  std::vector<std::function<void()>> take() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(tasks_, {});
  }

private:
  std::mutex mutex_;
  std::vector<std::function<void()>> tasks_;
  Doorbell doorbell_;
};

}  // namespace outspan::window

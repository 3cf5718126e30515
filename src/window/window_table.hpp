#pragma once
#include <map>
#include <mutex>

#include "window/transport.hpp"

namespace outspan::window {

/// A process's open windows, each under the step that opened it. Safe to use from any thread.
class WindowTable {
public:
  /// Returns the key.
  Bytes open(StepId step, ArrayId array, std::unique_ptr<Window> window) {
    auto key = window->key();
    const std::scoped_lock lock(mutex_);
    windows_[step] = {array, std::move(window)};
    return key;
  }
  void close(StepId step) {
    const std::scoped_lock lock(mutex_);
    windows_.erase(step);
  }
  void close_all(ArrayId array) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(windows_, [&](const auto& entry) { return entry.second.first == array; });
  }
  void clear() {
    const std::scoped_lock lock(mutex_);
    windows_.clear();
  }

private:
  std::mutex mutex_;
  std::map<StepId, std::pair<ArrayId, std::unique_ptr<Window>>> windows_;
};

}  // namespace outspan::window

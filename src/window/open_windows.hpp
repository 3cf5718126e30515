#pragma once
#include <map>
#include <mutex>

#include "window/messages.hpp"

namespace outspan::window {

/// The memory that a process exposes, and the requests on it. Safe to use from any thread.
class OpenWindows {
public:
  /// The window must go before this object. Its destructor waits for a request that is using it.
  std::unique_ptr<Window> expose(std::span<std::byte> memory);

  /// Carries out all of a request or none of it. The answer's tail may lie in a window, which stays open
  /// while `reply` runs. Throws DamagedMessage.
  void serve(MessageView request, const std::function<void(Message)>& reply);
  /// Calls `work` with the start of the place, if that lies in an open window.
  Answer use(const Place& place, const std::function<void(std::byte*)>& work);

private:
  class Entry;

  const std::span<std::byte>* find(std::uint64_t window);
  Answer check(const Place& place);

  std::mutex mutex_;
  std::map<std::uint64_t, std::span<std::byte>> open_;
  decltype(open_)::iterator recent_ = open_.end();
  std::uint64_t last_id_ = 0;  // None is used twice, so an old key opens nothing.
};

}  // namespace outspan::window

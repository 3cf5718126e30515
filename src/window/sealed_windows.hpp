#pragma once
#include <map>
#include <mutex>

#include "window/transport.hpp"

namespace outspan::window::sealed {

/// The memory that a process exposes, and the requests on it. Safe to use from any thread.
class Windows {
public:
  /// The window must go before this object. Its destructor waits for a request that is using it.
  std::unique_ptr<Window> expose(std::span<std::byte> memory);

  /// Carries out all of a request or none of it. Throws DamagedMessage.
  Bytes answer(std::span<const std::uint8_t> message);

private:
  class Entry;

  std::mutex mutex_;
  std::map<std::uint64_t, std::span<std::byte>> open_;
  std::uint64_t last_id_ = 0;  // None is used twice, so an old key opens nothing.
};

}  // namespace outspan::window::sealed

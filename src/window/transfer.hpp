#pragma once
#include <chrono>
#include <string>

#include "base/error.hpp"
#include "window/layout.hpp"

namespace outspan::window {

/// Memory that other processes can put to and get from, for as long as this object lives.
class Window {
public:
  Window() = default;
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;
  virtual ~Window() = default;

  /// All that a peer needs to reach the window.
  virtual Bytes key() const = 0;
};

/// A window of another process.
struct RemoteWindow {
  WorkerId peer{};
  std::string peer_name;
  Bytes key;
  /// A transfer fails when nothing has moved with the peer for so long.
  std::chrono::milliseconds patience{30'000};
};

/// Moves the bytes of one layout to those of the other, which has as many. They must not overlap where they
/// arrive.
struct Transfer {
  enum class Direction : std::uint8_t { Get, Put };
  Direction direction = Direction::Get;
  RemoteWindow window;
  Layout in_window;
  std::span<std::byte> local;
  Layout in_local;
};

}  // namespace outspan::window

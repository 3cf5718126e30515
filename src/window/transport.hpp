#pragma once
#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "base/error.hpp"
#include "base/launch.hpp"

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

/// Moves each range between the same offsets of a peer's window and of local memory.
struct Transfer {
  enum class Direction : std::uint8_t { Get, Put };
  Direction direction = Direction::Get;
  WorkerId peer{};
  std::string peer_name;
  Bytes key;
  std::byte* local = nullptr;
  std::vector<ByteRange> ranges;
  std::uint64_t origin = 0;                    ///< The offset of the window's first byte.
  std::chrono::milliseconds patience{30'000};  ///< It fails when nothing has moved with the peer for so long.
};

/// One-sided transfers, in which the target's own threads take no part. Safe to use from any thread.
class Transport {
public:
  Transport() = default;
  Transport(const Transport&) = delete;
  Transport& operator=(const Transport&) = delete;
  /// Drops unfinished transfers. All windows must have gone.
  virtual ~Transport() = default;

  virtual std::unique_ptr<Window> expose(std::span<std::byte> memory) = 0;
  /// `completion` is called once, from the transport's thread, when the bytes have arrived or never will.
  virtual void start(Transfer transfer, Completion completion) = 0;
  /// Fails all transfers with this peer, present and future. Until `renew`, others may fail for its sake.
  virtual void lose(WorkerId peer) = 0;
  /// Afterwards nothing that a lost peer has sent, or will send, reaches this process's memory. Call it in
  /// all other processes, when no transfer is under way and no window is open. Throws WorkerError.
  virtual void renew() {}
};

/// The network interface to listen on, where empty means any. With none, only this machine is reached, and
/// no port is opened.
using Interface = std::optional<std::string>;

/// Loads UCX on first use. Both throw WorkerError.
std::unique_ptr<Transport> open_ucx(const Interface& interface);
/// Its version, its file, and the transports that it can use here.
std::string describe_ucx();

}  // namespace outspan::window

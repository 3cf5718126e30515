#pragma once
#include <poll.h>

#include <array>
#include <chrono>
#include <mutex>
#include <span>
#include <stdexcept>

#include "base/launch.hpp"
#include "base/posix.hpp"
#include "wire/keys.hpp"

namespace outspan::wire {

using Clock = std::chrono::steady_clock;

/// The text is a clause, such as "it closed the connection".
struct ConnectionLost : std::runtime_error {
  using std::runtime_error::runtime_error;
};
struct TimedOut : ConnectionLost {
  TimedOut() : ConnectionLost("it did not answer in time") {}
};

/// Waits for an event on a descriptor. Throws TimedOut or Interrupted.
void await(pollfd wanted, Clock::time_point deadline);

struct SessionKeys {
  Key incoming{}, outgoing{};
};

/// Whole messages over a stream socket, without ever blocking. Any thread may send; one thread receives.
class Channel {
public:
  /// Until the channel is sealed, a message longer than `longest` ends the connection.
  explicit Channel(FileDescriptor socket, std::uint32_t longest = ~0U);

  /// From here on, messages are encrypted, and cannot be altered, replayed or reordered unnoticed.
  void seal(const SessionKeys& keys);
  /// Sets a new limit on the messages that arrive.
  void limit_to(std::uint32_t longest) { longest_ = longest; }

  /// Returns whether some bytes had to be kept for a later `receive`, whose thread should then be woken.
  bool send(std::span<const std::uint8_t> message);
  /// The two halves of that, so that several messages take one system call.
  void post(std::span<const std::uint8_t> message);
  bool flush();
  /// Tells the peer that nothing more will come.
  void hang_up() const;
  /// Ends the connection. What has not left yet is dropped when the channel goes.
  void cut_off() const;

  /// What to poll for before the next `receive`.
  pollfd interest() const;
  /// Sends what is kept, and returns the next message if it is here. Throws ConnectionLost.
  std::optional<Bytes> receive();
  /// Whether `receive` has a whole message without asking the system.
  bool has_message() const;
  /// Waits for it.
  Bytes receive(Clock::time_point deadline);

  int descriptor() const { return socket_.get(); }

private:
  void append(std::span<const std::uint8_t> message);
  void write_backlog();
  std::optional<Bytes> take_message();

  FileDescriptor socket_;
  std::uint32_t longest_;
  std::optional<SessionKeys> keys_;

  mutable std::mutex sending_;
  Bytes backlog_;
  std::size_t flushed_ = 0;
  bool is_blocked_ = false;  // The socket is full, and the receiving thread sends the rest.
  std::uint64_t sent_count_ = 0;

  Bytes inbox_;
  std::size_t taken_ = 0;
  std::uint64_t received_count_ = 0;
};

}  // namespace outspan::wire

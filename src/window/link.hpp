#pragma once
#include "window/messages.hpp"

namespace outspan::window {

/// Names a chunk until it is answered. A link's tickets count up from zero.
using Ticket = std::uint64_t;

/// How a transport carries chunks to one peer. It hands their answers to the Pipeline.
class Link {
public:
  /// A run that is contiguous on both sides.
  struct Run {
    const Transfer* transfer = nullptr;
    Place place;
    std::byte* local = nullptr;
  };

  Link() = default;
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  virtual ~Link() = default;

  /// Connects to the window's process, unless that has begun already.
  virtual void reach(const RemoteWindow& window) = 0;
  /// How many chunks may be unanswered; none until there is a connection.
  virtual std::size_t most_in_flight() const = 0;
  virtual void send(Ticket ticket, Message request) = 0;

  /// Whether long runs can go from memory to memory, by `move`.
  virtual bool has_shortcut() const { return false; }
  virtual void move(Ticket /*ticket*/, const Run& /*run*/) {}

  /// Afterwards the link does not touch local memory.
  virtual void disconnect() = 0;
};

}  // namespace outspan::window

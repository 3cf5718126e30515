#pragma once
#include "wire/channel.hpp"

namespace outspan::wire {

struct Address {
  std::string host;
  std::uint16_t port = 0;

  /// Reads "host:port", "[::1]:port", or a port alone, which is on loopback. Throws ArgumentError.
  static Address parse(std::string_view text);
  std::string text() const;
};

/// Throws WorkerError.
FileDescriptor listen_on(const Address& address);
/// The result is empty if no connection is to be had.
FileDescriptor accept_from(int listener);
/// Throws ConnectionLost or Interrupted.
FileDescriptor connect_to(const Address& address, Clock::time_point deadline);

Address local_address(int socket);
/// The other side's numeric host; empty if it has none.
std::string peer_host(int socket);
/// The network interface of a socket's own address, such as "lo"; empty if none has it.
std::string interface_of(int socket);

}  // namespace outspan::wire

#include "wire/tcp.hpp"

#include <fmt/format.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <netinet/tcp.h>

#include <memory>

#include "base/error.hpp"
#include "base/text.hpp"

namespace outspan::wire {
namespace {

/// IPv4 first: a worker listens on one address, and UCX prefers that family.
std::vector<std::shared_ptr<const addrinfo>> resolve(const Address& address) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int status =
          getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &hints, &first);
      status != 0) {
    throw ConnectionLost(gai_strerror(status));
  }
  const std::shared_ptr<addrinfo> owner(first, freeaddrinfo);
  std::vector<std::shared_ptr<const addrinfo>> found;
  for (const auto* entry = first; entry != nullptr; entry = entry->ai_next)
    found.emplace(entry->ai_family == AF_INET ? found.begin() : found.end(), owner, entry);
  return found;
}

void set(int socket, int level, int option, int value) {
  setsockopt(socket, level, option, &value, sizeof value);
}

/// Messages leave at once, and a machine that vanishes is noticed within half a minute.
FileDescriptor tuned(FileDescriptor socket) {
  set(socket.get(), IPPROTO_TCP, TCP_NODELAY, 1);
  set(socket.get(), SOL_SOCKET, SO_KEEPALIVE, 1);
  set(socket.get(), IPPROTO_TCP, TCP_KEEPIDLE, 10);
  set(socket.get(), IPPROTO_TCP, TCP_KEEPINTVL, 5);
  set(socket.get(), IPPROTO_TCP, TCP_KEEPCNT, 4);
  return socket;
}

Address numeric(const sockaddr* address) {
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  getnameinfo(address, address->sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6),
              host.data(), host.size(), port.data(), port.size(), NI_NUMERICHOST | NI_NUMERICSERV);
  return {host.data(), static_cast<std::uint16_t>(parse_count(port.data()).value_or(0))};
}

}  // namespace

Address Address::parse(std::string_view text) {
  const auto colon = text.rfind(':');
  auto host = colon == std::string_view::npos ? "127.0.0.1" : text.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const auto port = parse_count(text.substr(colon + 1));
  if (!port || *port > 0xffff || host.empty() || host.find(' ') != std::string_view::npos)
    throw ArgumentError(
        fmt::format("'{}' is not an address. Write HOST:PORT, with a port below 65536.", text));
  return {std::string(host), static_cast<std::uint16_t>(*port)};
}

std::string Address::text() const {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port)
                                             : fmt::format("[{}]:{}", host, port);
}

FileDescriptor listen_on(const Address& address) {
  try {
    const auto entry = resolve(address).front();
    FileDescriptor listener(socket(entry->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    set(listener.get(), SOL_SOCKET, SO_REUSEADDR, 1);
    if (bind(listener.get(), entry->ai_addr, entry->ai_addrlen) != 0 ||
        listen(listener.get(), SOMAXCONN) != 0)
      throw ConnectionLost(system_reason());
    return listener;
  } catch (const ConnectionLost& error) {
    throw WorkerError(
        fmt::format("Cannot listen on {}: {}. Give a host of this machine and a free port, or 0.",
                    address.text(), error.what()));
  }
}

FileDescriptor accept_from(int listener) {
  return tuned(FileDescriptor(accept4(listener, nullptr, nullptr, SOCK_CLOEXEC)));
}

FileDescriptor connect_to(const Address& address, Clock::time_point deadline) {
  std::string reason;
  for (const auto& entry : resolve(address)) {
    FileDescriptor connection(socket(entry->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    int error = connect(connection.get(), entry->ai_addr, entry->ai_addrlen) == 0 ? 0 : errno;
    if (error == EINPROGRESS) {
      await({connection.get(), POLLOUT, 0}, deadline);
      socklen_t size = sizeof error;
      getsockopt(connection.get(), SOL_SOCKET, SO_ERROR, &error, &size);
    }
    if (error == 0) return tuned(std::move(connection));
    if (reason.empty()) reason = std::generic_category().message(error);
  }
  throw ConnectionLost(reason);
}

Address local_address(int socket) {
  sockaddr_storage own{};
  socklen_t size = sizeof own;
  getsockname(socket, reinterpret_cast<sockaddr*>(&own), &size);
  return numeric(reinterpret_cast<sockaddr*>(&own));
}

std::string peer_host(int socket) {
  sockaddr_storage peer{};
  socklen_t size = sizeof peer;
  getpeername(socket, reinterpret_cast<sockaddr*>(&peer), &size);
  if (peer.ss_family != AF_INET && peer.ss_family != AF_INET6) return "";
  return numeric(reinterpret_cast<sockaddr*>(&peer)).host;
}

std::string interface_of(int socket) {
  auto host = local_address(socket).host;
  if (constexpr std::string_view kMapped = "::ffff:"; host.starts_with(kMapped))
    host.erase(0, kMapped.size());
  if (host.starts_with("127.")) return "lo";
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return "";
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner(first, freeifaddrs);
  for (const auto* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr != nullptr && numeric(entry->ifa_addr).host == host) return entry->ifa_name;
  }
  return "";
}

}  // namespace outspan::wire

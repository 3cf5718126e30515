#include "wire/local_socket.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include "base/error.hpp"

namespace outspan::wire {
namespace {

/// Makes a socket, and binds or connects it. The result is empty, with errno set, if that fails.
FileDescriptor socket_at(const std::string& name, int (*attach)(int, const sockaddr*, socklen_t)) {
  sockaddr_un address{.sun_family = AF_UNIX};
  const auto size =
      offsetof(sockaddr_un, sun_path) + 1 + name.copy(address.sun_path + 1, sizeof address.sun_path - 1);
  FileDescriptor made(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (made && attach(made.get(), reinterpret_cast<const sockaddr*>(&address), size) == 0) return made;
  return FileDescriptor();
}

}  // namespace

FileDescriptor listen_locally(const std::string& name) {
  auto listener = socket_at(name, bind);
  if (!listener || listen(listener.get(), SOMAXCONN) != 0)
    throw WorkerError("Cannot open a Unix socket: " + system_reason() +
                      ". Raise `ulimit -n`, or use one worker.");
  return listener;
}

FileDescriptor connect_locally(const std::string& name) {
  auto connection = socket_at(name, connect);
  if (!connection) throw ConnectionLost(system_reason());
  return connection;
}

}  // namespace outspan::wire

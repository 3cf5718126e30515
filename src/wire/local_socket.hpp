#pragma once
#include "wire/channel.hpp"

/// Unix sockets with abstract names: they have no port and no file, and go with their process.
namespace outspan::wire {

/// Throws WorkerError.
FileDescriptor listen_locally(const std::string& name);
/// Throws ConnectionLost.
FileDescriptor connect_locally(const std::string& name);

}  // namespace outspan::wire

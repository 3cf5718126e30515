#pragma once
#include "window/transport.hpp"
#include "wire/lobby.hpp"

namespace outspan::window {

/// A process's place in a context whose data travels sealed.
struct Membership {
  wire::Key context_key{};             ///< Made for this context, and known only to its processes.
  WorkerId self{};                     ///< kController for the controller.
  std::vector<std::string> addresses;  ///< Of all workers; none if they are local.
};

/// Moves data over encrypted connections, and opens no port. The controller calls all its workers at once,
/// and a worker calls another when it first needs to. Throws WorkerError or Interrupted.
///
/// Only workers start transfers.
/// A worker with an address is called through `lobby`, which must outlive the transport. Once `lose` has
/// returned, no memory is read or written for that peer again.
std::unique_ptr<Transport> open_sealed(Membership membership, wire::Lobby* lobby = nullptr);

}  // namespace outspan::window

#pragma once
#include "launcher/orders.hpp"
#include "launcher/pipe.hpp"
#include "launcher/secret.hpp"

namespace outspan::launcher {

/// The launcher's hand on a node. It carries out one order: it runs a worker or a command and reports on
/// that, or describes the devices. When its input ends, as it does however the launcher has ended, it kills
/// what it has started.
///
/// It outlives a worker, and itself always succeeds, so srun and mpirun never learn that a worker has died.
class Agent {
public:
  explicit Agent(std::string node) : node_(std::move(node)) {}

  /// What the launcher must have heard before it can give an order.
  Message hello() const;
  /// Returns when the order is done or the input has ended. Throws Stopped.
  void serve(FileDescriptor input, int output) const;

private:
  std::string node_;
  Keyholder keys_;
};

}  // namespace outspan::launcher

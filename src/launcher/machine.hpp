#pragma once
#include <string>
#include <vector>

namespace outspan::launcher {

struct NetworkAddress {
  std::string interface, host;
  std::string network;  ///< Such as "10.1.0.0/16".

  bool operator==(const NetworkAddress&) const = default;
};

/// Where a process is, as far as the network goes.
struct Machine {
  /// The same for processes that share a loopback interface.
  std::string identity;
  /// Without loopback and link-local ones, and the likeliest to be reached from elsewhere first.
  std::vector<NetworkAddress> addresses;

  /// This one, which others know by `name`.
  static Machine here(const std::string& name);

  bool operator==(const Machine&) const = default;
};

/// An address for each of the nodes, at which the others and the launcher should reach it; empty for a node
/// that has none. It is on `interface`, if that is not empty. Otherwise it is loopback if all share that, or
/// on a network that they all are on, or else the node's likeliest. An address that two machines have, as on
/// a bridge for containers, leads to neither.
std::vector<std::string> choose_addresses(const Machine& launcher, const std::vector<Machine>& nodes,
                                          const std::string& interface);

}  // namespace outspan::launcher

#include "launcher/machine.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <fstream>
#include <map>
#include <memory>
#include <set>
#include <sstream>

#include "base/launch.hpp"
#include "base/posix.hpp"

namespace outspan::launcher {
namespace {

constexpr const char* kLoopback = "127.0.0.1";

/// Empty unless it is IPv4 or IPv6.
Bytes bytes_of(const sockaddr* address) {
  const auto copy = [](const auto& field) {
    const auto* first = reinterpret_cast<const std::uint8_t*>(&field);
    return Bytes(first, first + sizeof field);
  };
  if (address != nullptr && address->sa_family == AF_INET)
    return copy(reinterpret_cast<const sockaddr_in*>(address)->sin_addr);
  if (address != nullptr && address->sa_family == AF_INET6)
    return copy(reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr);
  return {};
}

std::string text_of(const Bytes& address) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(address.size() == sizeof(in_addr) ? AF_INET : AF_INET6, address.data(), text.data(), text.size());
  return text.data();
}

std::vector<NetworkAddress> own_addresses() {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return {};
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner(first, freeifaddrs);
  std::vector<NetworkAddress> addresses;
  for (const auto* entry = first; entry != nullptr; entry = entry->ifa_next) {
    auto bytes = bytes_of(entry->ifa_addr);
    const auto mask = bytes_of(entry->ifa_netmask);
    if (bytes.empty() || mask.size() != bytes.size() ||
        (entry->ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP)
      continue;
    const auto host = text_of(bytes);
    if (host.starts_with("169.254.") || host.starts_with("fe80:")) continue;
    int length = 0;
    for (std::size_t i = 0; i < mask.size(); ++i) bytes[i] &= mask[i], length += std::popcount(mask[i]);
    addresses.push_back({entry->ifa_name, host, fmt::format("{}/{}", text_of(bytes), length)});
  }
  return addresses;
}

std::string address_that_ssh_reached() {
  std::string client, client_port, server;
  std::istringstream(environment_variable("SSH_CONNECTION").value_or("")) >> client >> client_port >> server;
  return server;
}

std::set<std::string> addresses_of_name(const std::string& name) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (getaddrinfo(name.c_str(), nullptr, &hints, &first) != 0) return {};
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(first, freeaddrinfo);
  std::set<std::string> hosts;
  for (const auto* entry = first; entry != nullptr; entry = entry->ai_next)
    hosts.insert(text_of(bytes_of(entry->ai_addr)));
  return hosts;
}

std::string interface_of_default_route() {
  std::ifstream routes("/proc/net/route");
  for (std::string interface, target, rest; routes >> interface >> target && std::getline(routes, rest);) {
    if (target == "00000000") return interface;
  }
  return "";
}

std::string own_identity() {
  std::string boot;
  if (!(std::ifstream("/proc/sys/kernel/random/boot_id") >> boot))
    std::ifstream("/proc/sys/kernel/hostname") >> boot;
  std::error_code ignored;
  return boot + std::filesystem::read_symlink("/proc/self/ns/net", ignored).string();
}

/// Of the networks that all are on, that which most like best; empty if there is none.
std::string common_network(const std::vector<Machine>& machines) {
  std::map<std::string, std::size_t> members, ranks;
  for (const auto& machine : machines) {
    std::set<std::string> seen;
    for (const auto& address : machine.addresses) {
      if (!seen.insert(address.network).second) continue;
      ++members[address.network];
      ranks[address.network] += seen.size();
    }
  }
  std::string best;
  for (const auto& [network, count] : members) {
    if (count == machines.size() && (best.empty() || ranks[network] < ranks[best])) best = network;
  }
  return best;
}

void drop_ambiguous_addresses(std::vector<Machine>& machines) {
  std::map<std::string, std::set<std::string>> owners;
  for (const auto& machine : machines) {
    for (const auto& address : machine.addresses) owners[address.host].insert(machine.identity);
  }
  for (auto& machine : machines)
    std::erase_if(machine.addresses, [&](const auto& address) { return owners[address.host].size() > 1; });
}

}  // namespace

Machine Machine::here(const std::string& name) {
  Machine machine{own_identity(), own_addresses()};
  if (machine.addresses.size() < 2) return machine;
  const auto reached = address_that_ssh_reached(), routed = interface_of_default_route();
  const auto named = addresses_of_name(name);
  std::ranges::stable_sort(machine.addresses, {}, [&](const NetworkAddress& address) {
    const bool is_ipv6 = address.host.find(':') != std::string::npos;
    return std::tuple(is_ipv6, address.host != reached, !named.contains(address.host),
                      address.interface != routed);
  });
  return machine;
}

std::vector<std::string> choose_addresses(const Machine& launcher, const std::vector<Machine>& nodes,
                                          const std::string& interface) {
  const bool is_one_machine =
      std::ranges::all_of(nodes, [&](const Machine& node) { return node.identity == launcher.identity; });
  if (is_one_machine && (interface.empty() || interface == "lo")) return {nodes.size(), kLoopback};
  auto machines = nodes;
  machines.push_back(launcher);
  if (interface.empty()) drop_ambiguous_addresses(machines);
  const auto network = common_network(machines);
  machines.pop_back();

  std::vector<std::string> hosts;
  for (const auto& machine : machines) {
    const auto chosen = std::ranges::find_if(machine.addresses, [&](const NetworkAddress& address) {
      return interface.empty() ? network.empty() || address.network == network
                               : address.interface == interface;
    });
    hosts.push_back(chosen == machine.addresses.end() ? "" : chosen->host);
  }
  return hosts;
}

}  // namespace outspan::launcher

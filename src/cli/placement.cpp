#include "cli/placement.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <set>
#include <sstream>

#include "base/error.hpp"
#include "cluster/host_list.hpp"

namespace outspan::cli {
namespace {

/// Each takes a process and three descriptors here.
constexpr std::size_t kMostSshHosts = 1024;

}  // namespace

Nodes Nodes::find(const Placement& placement) {
  try {
    const auto hosts =
        placement.hosts ? cluster::expand_host_list(*placement.hosts) : std::vector<std::string>();
    const auto job = cluster::Allocation::read();
    if (!placement.hosts) return job ? Nodes{job->grants, true} : Nodes{};
    std::map<std::string, cluster::Grant> granted;
    if (job) {
      for (const auto& grant : job->grants) granted[grant.node] = grant;
    }
    Nodes nodes{.are_of_slurm_job =
                    std::ranges::all_of(hosts, [&](const auto& host) { return granted.contains(host); })};
    for (const auto& host : hosts)
      nodes.grants.push_back(nodes.are_of_slurm_job ? granted[host] : cluster::Grant{host});
    return nodes;
  } catch (const ArgumentError& error) {
    throw UsageError(error.what());
  }
}

Nodes Nodes::require(const Placement& placement) {
  auto nodes = find(placement);
  if (nodes.grants.empty()) {
    throw UsageError(
        "There are no hosts, as this is not in a Slurm allocation. Give a list such as gnode[01-04], or run "
        "it "
        "under sbatch or salloc.");
  }
  return nodes;
}

void Nodes::drop_repeats() {
  std::set<std::string> seen;
  std::erase_if(grants, [&](const auto& grant) { return !seen.insert(grant.node).second; });
}

std::vector<launcher::Link> Nodes::link(const Placement& placement) const {
  std::vector<launcher::Link> links;
  if (are_of_slurm_job) {
    auto distinct = *this;
    distinct.drop_repeats();
    links.push_back(launcher::link_with_srun(std::move(distinct.grants)));
    return links;
  }
  if (grants.size() > kMostSshHosts) {
    throw UsageError(fmt::format("{} hosts are too many for ssh, which serves up to {}. Use Slurm or mpirun.",
                                 grants.size(), kMostSshHosts));
  }
  std::istringstream words(placement.ssh);
  const std::vector<std::string> ssh{std::istream_iterator<std::string>(words), {}};
  if (ssh.empty()) throw UsageError("--ssh is empty. Give a command such as 'ssh -p 2222'.");
  for (const auto& grant : grants) links.push_back(launcher::link_over_ssh(grant.node, ssh));
  return links;
}

}  // namespace outspan::cli

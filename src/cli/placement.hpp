#pragma once
#include "cli/commands.hpp"
#include "launcher/link.hpp"

namespace outspan::cli {

/// The nodes that a command is meant for, and how they are reached.
struct Nodes {
  std::vector<cluster::Grant> grants;
  bool are_of_slurm_job = false;

  /// Those of the list, or else of the Slurm job; none if there is neither. Throws UsageError.
  static Nodes find(const Placement& placement);
  /// The same, but there must be some.
  static Nodes require(const Placement& placement);

  void drop_repeats();
  /// Starts an agent on each: with srun if all are the job's, and otherwise over ssh.
  std::vector<launcher::Link> link(const Placement& placement) const;
};

}  // namespace outspan::cli

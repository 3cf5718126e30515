#pragma once
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/posix.hpp"

namespace outspan::cluster {

/// What a job has on one of its nodes. Zero means that Slurm does not tell, or sets no limit.
struct Grant {
  std::string node;
  unsigned tasks = 0, cpus = 0;
  std::uint64_t memory_bytes = 0;
};

/// The Slurm job that a process is part of.
struct Allocation {
  std::string job, node_list;
  std::vector<Grant> grants;

  using Variables = std::function<std::optional<std::string>(const std::string& name)>;
  /// Nothing outside a job. Throws ArgumentError, which names the variable.
  static std::optional<Allocation> read(const Variables& variables = environment_variable);

  /// Such as "job 7 on n[1-2]: 2 nodes, 2 tasks, 8 CPUs, 4 GiB".
  std::string describe() const;
};

/// Whether srun has started this process as one of several tasks, and not as the first.
bool is_later_slurm_task();

}  // namespace outspan::cluster

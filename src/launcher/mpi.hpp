#pragma once
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "launcher/subprocess.hpp"

namespace outspan::launcher {

/// A process's place under mpirun, by the variables of Open MPI, or of MPICH and its relatives.
struct MpiRank {
  unsigned rank = 0, ranks = 1;
  bool is_open_mpi = false;

  /// Nothing if mpirun has not started this process.
  static std::optional<MpiRank> read();
};

/// What a child needs so as not to take itself for this rank.
Environment without_mpi_rank(Environment environment);

/// All ranks, from when they join until this object ends.
class MpiWorld {
public:
  MpiWorld() = default;
  MpiWorld(const MpiWorld&) = delete;
  MpiWorld& operator=(const MpiWorld&) = delete;
  virtual ~MpiWorld() = default;

  /// Every rank's text, in their order. All must call it. Throws WorkerError.
  virtual std::vector<std::string> exchange(std::string text) = 0;
};

}  // namespace outspan::launcher

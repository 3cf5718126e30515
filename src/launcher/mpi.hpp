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

/// MPI from MPI_Init to MPI_Finalize. The library is that of the running mpirun, and is opened only now, so
/// Outspan is not built against any.
class MpiWorld {
public:
  /// Throws WorkerError.
  explicit MpiWorld(const MpiRank& rank);
  MpiWorld(const MpiWorld&) = delete;
  MpiWorld& operator=(const MpiWorld&) = delete;
  ~MpiWorld();

  /// Every rank's text, in their order. All must call it.
  std::vector<std::string> exchange(std::string text) const;

private:
  struct Library;
  std::unique_ptr<Library> library_;
  unsigned ranks_;
};

}  // namespace outspan::launcher

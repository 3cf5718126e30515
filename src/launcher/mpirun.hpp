#pragma once
#include "launcher/link.hpp"
#include "launcher/mpi.hpp"

namespace outspan::launcher {

/// Makes a launcher of rank 0, and an agent of the first rank on every other node. Each gets the cores of all
/// ranks on its node. All ranks must call it.
///
/// MPI serves only for them to meet. From then on they talk over TCP, so no rank waits in MPI for one that
/// has died.
///
/// Rank 0 gets the links to all nodes, its own first. The other ranks get none, once they have nothing more
/// to do. Throws WorkerError or Stopped.
std::vector<Link> meet_under_mpirun(const MpiRank& rank, const std::string& interface,
                                    std::chrono::seconds start_time);

}  // namespace outspan::launcher

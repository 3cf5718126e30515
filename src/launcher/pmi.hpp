#pragma once
#include "launcher/mpi.hpp"

namespace outspan::launcher {

/// Speaks version 1 of PMI on the socket that the mpirun of MPICH and its relatives names in PMI_FD. That
/// needs no library, and no network between the ranks. Throws WorkerError.
std::unique_ptr<MpiWorld> join_through_pmi(const MpiRank& rank);

}  // namespace outspan::launcher

#pragma once
#include "launcher/mpi.hpp"

namespace outspan::launcher {

/// Opens the library of the running mpirun, so Outspan is not built against any. Throws WorkerError.
std::unique_ptr<MpiWorld> join_through_open_mpi(const MpiRank& rank);

}  // namespace outspan::launcher

#pragma once
#include "driver/machine.hpp"

namespace stand_in {

/// Called without the lock. It must call its argument, from any thread, when it has finished.
using Work = std::function<void(std::function<void(CUresult)> finish)>;

/// Queues work, to be done late, and as far out of order as streams and events allow. `kind` is for the log.
void submit(CUctx_st& gpu, CUstream stream, std::string_view kind, std::string_view details, Work work);

/// Waits for all the work that the GPU has been given, as the calls that synchronise implicitly do.
void drain(CUctx_st& gpu, Lock& lock);

}  // namespace stand_in

#pragma once
#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop
#include <fmt/format.h>

#include <condition_variable>
#include <deque>
#include <mutex>

#include "device/device.hpp"

/// A strict stand-in for the CUDA driver. It runs the PTX that it is handed on the CPU device, answers with
/// the driver's status where the documentation names one, and aborts where it leaves the outcome open.
///
/// Variables describe the machine:
///   STAND_IN_GPUS          how many (1)
///   STAND_IN_MEMORY        bytes of each (8 GiB)
///   STAND_IN_TAKEN         a file with the bytes that another program holds on each, read at every
///   allocation STAND_IN_ARCHITECTURE  90 for sm_90 (90) STAND_IN_VERSION       13000 for CUDA 13.0 (13000)
///   STAND_IN_FLAWS         a list of: broken, first-is-busy, no-peers, no-pinning, no-virtual-memory,
///                          stale-free-memory
///   STAND_IN_PTXAS         the assembler, which must accept all PTX
///   STAND_IN_CACHE         a folder for its verdicts
///   STAND_IN_LOG           a file that gets a line for each load, copy, launch and wait
///   STAND_IN_DROPS         a wait to ignore, such as upload>kernel, as if the caller had left it out

/// A GPU and its primary context.
struct CUctx_st {
  int index = 0;  ///< Before CUDA_VISIBLE_DEVICES.
  CUdevice ordinal = 0;
  bool is_retained = false;
  CUresult sticky_error = CUDA_SUCCESS;
  std::uint64_t used_bytes = 0;
  std::vector<CUcontext> enabled_peers;
  std::unique_ptr<outspan::device::Device> processor;
};

namespace stand_in {

using Lock = std::unique_lock<std::mutex>;

std::uint64_t setting(const char* name, std::uint64_t otherwise);
bool has_flaw(std::string_view flaw);
void log(const std::string& line);
[[noreturn]] void violation(std::string_view rule);

/// One lock guards all of it.
struct Machine {
  std::mutex mutex;
  std::condition_variable changed;
  bool is_started = false;
  std::deque<CUctx_st> gpus;  ///< The visible ones.
  std::uint64_t memory_bytes = setting("STAND_IN_MEMORY", std::uint64_t{8} << 30);
  unsigned architecture = static_cast<unsigned>(setting("STAND_IN_ARCHITECTURE", 90));
  int version = static_cast<int>(setting("STAND_IN_VERSION", 13000));

  std::uint64_t free_bytes(const CUctx_st& gpu) const;
  unsigned most_shared_bytes() const {
    return (architecture >= 90 ? 227 : architecture == 75 ? 64 : 96) << 10;
  }
};
Machine& machine();
CUcontext& current_context();

/// Ends the call with `status` unless `holds`.
inline void require(bool holds, CUresult status = CUDA_ERROR_INVALID_VALUE) {
  if (!holds) throw status;  // NOLINT(misc-throw-by-value-catch-by-reference)
}
CUctx_st& gpu_of(CUdevice ordinal);

/// The frame of a call that needs cuInit.
template <class Work>
CUresult started(Work work) {
  Lock lock(machine().mutex);
  try {
    require(machine().is_started, CUDA_ERROR_NOT_INITIALIZED);
    work(lock);
    return CUDA_SUCCESS;
  } catch (CUresult status) {
    return status;
  }
}

/// The frame of a call that needs a current context, and one that has not faulted.
template <class Work>
CUresult in_context(Work work) {
  return started([&](Lock& lock) {
    auto* gpu = current_context();
    require(gpu != nullptr, CUDA_ERROR_INVALID_CONTEXT);
    require(gpu->sticky_error == CUDA_SUCCESS, gpu->sticky_error);
    work(*gpu, lock);
  });
}

}  // namespace stand_in

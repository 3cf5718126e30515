#pragma once
#include "driver/machine.hpp"

/// Device addresses are not valid on the host, so following one crashes. Each allocation or reservation has a
/// vast zone of them to itself. Page-locked host memory is seen by GPUs at its own address. Call with the
/// lock.
namespace stand_in {

/// If `address` lies in a zone: the memory of that zone that the GPU may touch, however far away.
std::optional<outspan::device::Mapping> memory_near(const CUctx_st& gpu, CUdeviceptr address);
/// All that its kernels may touch.
std::vector<outspan::device::Mapping> memory_of(const CUctx_st& gpu);

/// Counts against the GPU's memory, or ends the call.
void take_memory(CUctx_st& gpu, std::uint64_t bytes);

}  // namespace stand_in

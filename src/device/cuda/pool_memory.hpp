#pragma once
#include <bit>
#include <mutex>
#include <vector>

#include "device/cuda/gpu.hpp"

namespace outspan::cuda {

/// One range of device addresses, which gets memory from its start as it is needed. Until then other programs
/// may have it. Safe to use from any thread that is in the GPU's context.
class PoolMemory {
public:
  /// Its capacity is a share of most of the free memory, and at most `cap`. `peers` may read it.
  PoolMemory(const Gpu& gpu, std::uint64_t cap, unsigned sharers, const std::vector<CUdevice>& peers);

  std::byte* start() const { return std::bit_cast<std::byte*>(start_); }
  std::uint64_t capacity() const { return capacity_; }
  /// Returns how many bytes are usable: fewer than asked for if the GPU has no more.
  std::uint64_t grow(std::uint64_t bytes);

private:
  bool extend(std::uint64_t bytes);

  CUmemAllocationProp properties_{};
  std::vector<CUmemAccessDesc> users_;
  std::size_t granularity_ = 0;
  CUdeviceptr start_ = 0;
  std::uint64_t capacity_ = 0, mapped_ = 0;
  std::mutex mutex_;
};

}  // namespace outspan::cuda

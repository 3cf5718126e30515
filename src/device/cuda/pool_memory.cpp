#include "device/cuda/pool_memory.hpp"

#include <algorithm>

namespace outspan::cuda {
namespace {

/// Left free for code, local memory and the driver's own needs.
constexpr std::uint64_t kMostHeadroom = 512 << 20;

std::uint64_t spare_bytes() {
  std::size_t free = 0, total = 0;
  check(driver().cuMemGetInfo(&free, &total), "tell the free memory");
  return free - std::min({free, total / 32, kMostHeadroom});
}

/// Throws for any failure but a lack of memory.
bool had_memory(CUresult status) {
  if (status != CUDA_ERROR_OUT_OF_MEMORY) check(status, "allocate the pool");
  return status == CUDA_SUCCESS;
}

}  // namespace

PoolMemory::PoolMemory(const Gpu& gpu, std::uint64_t cap, unsigned sharers,
                       const std::vector<CUdevice>& peers) {
  // A cap is the user's own division of the GPU.
  capacity_ = cap != kUnlimited ? std::min(cap, spare_bytes()) : spare_bytes() / 16 * 15 / sharers;
  if (capacity_ == 0) throw DriverError(CUDA_ERROR_OUT_OF_MEMORY, "allocate the pool");
  if (gpu.attribute(CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED) == 0) {
    while (!had_memory(driver().cuMemAlloc(&start_, capacity_))) {
      capacity_ /= 2;
      if (capacity_ == 0) throw DriverError(CUDA_ERROR_OUT_OF_MEMORY, "allocate the pool");
    }
    mapped_ = capacity_;
    return;
  }
  const auto location_of = [](CUdevice device) {
    return CUmemLocation{CU_MEM_LOCATION_TYPE_DEVICE, {device}};
  };
  properties_.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties_.location = location_of(gpu.device());
  users_.push_back({properties_.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE});
  for (const auto peer : peers) users_.push_back({location_of(peer), CU_MEM_ACCESS_FLAGS_PROT_READWRITE});
  check(driver().cuMemGetAllocationGranularity(&granularity_, &properties_,
                                               CU_MEM_ALLOC_GRANULARITY_RECOMMENDED),
        "tell its page size");
  check(driver().cuMemAddressReserve(&start_, round_up(capacity_, granularity_), granularity_, 0, 0),
        "reserve addresses");
}

bool PoolMemory::extend(std::uint64_t bytes) {
  CUmemGenericAllocationHandle memory = 0;
  if (!had_memory(driver().cuMemCreate(&memory, bytes, &properties_, 0))) return false;
  const auto end = start_ + mapped_;
  const bool is_mapped = had_memory(driver().cuMemMap(end, bytes, 0, memory, 0));
  const bool is_usable =
      is_mapped && had_memory(driver().cuMemSetAccess(end, bytes, users_.data(), users_.size()));
  if (is_mapped && !is_usable) check(driver().cuMemUnmap(end, bytes), "free memory");
  check(driver().cuMemRelease(memory), "release a handle");  // The mapping keeps the memory.
  if (is_usable) mapped_ += bytes;
  return is_usable;
}

std::uint64_t PoolMemory::grow(std::uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  bytes = std::min(bytes, capacity_);
  for (auto step = kUnlimited; mapped_ < bytes;) {
    step = std::min({step, round_up(bytes - mapped_, granularity_), spare_bytes()}) / granularity_ *
           granularity_;
    if (step == 0) break;
    if (!extend(step)) step /= 2;
  }
  return std::min(mapped_, capacity_);
}

}  // namespace outspan::cuda

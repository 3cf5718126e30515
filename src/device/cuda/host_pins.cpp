#include "device/cuda/host_pins.hpp"

#include <fmt/format.h>

#include <future>

#include "base/pages.hpp"

namespace outspan::cuda {

using device::HostMemory;

ByteRange HostPins::bytes_of(HostMemory memory, std::uint64_t granule) {
  return ByteRange{granule * kGranule, (granule + 1) * kGranule}.clipped_to({0, memory.size()});
}

CUresult HostPins::lock_granule(HostMemory memory, std::uint64_t granule) {
  const auto range = bytes_of(memory, granule);
  if (is_pinned(memory, range.begin)) return CUDA_SUCCESS;
  const auto status = driver().cuMemHostRegister(memory.data() + range.begin, range.size(),
                                                 CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
  const std::scoped_lock lock(mutex_);
  if (status == CUDA_SUCCESS) arrays_[memory.data()].pinned.insert(granule);
  return status;
}

void HostPins::note_transfer(HostMemory memory, ByteRange range) {
  if (memory.size() < kHugePageBytes) return;
  const std::scoped_lock lock(mutex_);
  auto& array = arrays_[memory.data()];
  for (auto granule = range.begin / kGranule; granule * kGranule < range.end; ++granule) {
    if (array.wanted.contains(granule)) continue;
    const auto all = bytes_of(memory, granule), part = range.clipped_to(all);
    // Locking takes memory for the bytes that were never touched, too.
    const bool is_used = (Region(all) & array.moved).bytes() >= all.size() - all.size() / 8;
    const bool is_again =
        2 * (Region(part) & array.moved).bytes() > part.size() && part.size() >= all.size() / 64;
    if (!is_used || !is_again || allowance_ < all.size()) continue;
    allowance_ -= all.size();
    array.wanted.insert(granule);
    // If the system refuses, the bytes go on being staged.
    thread_.submit([=, this] { gpu_->attempt([&] { lock_granule(memory, granule); }); });
  }
  array.moved.add(range);
}

bool HostPins::is_pinned(HostMemory memory, std::uint64_t offset) {
  const std::scoped_lock lock(mutex_);
  const auto array = arrays_.find(memory.data());
  return array != arrays_.end() && array->second.pinned.contains(offset / kGranule);
}

void HostPins::pin(HostMemory memory, ByteRange range, Completion completion) {
  thread_.submit([=, this, completion = std::move(completion)] {
    gpu_->attempt([&] {
      auto status = gpu_->attribute(CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM) != 0
                        ? CUDA_SUCCESS
                        : CUDA_ERROR_NOT_SUPPORTED;
      for (auto granule = range.begin / kGranule; granule * kGranule < range.end && status == CUDA_SUCCESS;
           ++granule)
        status = lock_granule(memory, granule);
      if (status == CUDA_SUCCESS) return completion({});
      completion(
          Failure{ErrorKind::Capacity,
                  fmt::format("Its arrays do not fit the GPU, and {}. Launch on slices, or free memory.",
                              DriverError(status, "map their host memory").what())});
    });
  });
}

void HostPins::forget(HostMemory memory) {
  if (const std::scoped_lock lock(mutex_); !arrays_.contains(memory.data())) return;
  const auto done = std::make_shared<std::promise<void>>();
  thread_.submit([=, this] {
    std::unique_lock lock(mutex_);
    const auto array = std::move(arrays_[memory.data()]);
    arrays_.erase(memory.data());
    for (const auto granule : array.wanted) allowance_ += bytes_of(memory, granule).size();
    lock.unlock();
    gpu_->attempt([&] {
      for (const auto granule : array.pinned)
        check(driver().cuMemHostUnregister(memory.data() + granule * kGranule), "unlock host memory");
    });
    done->set_value();
  });
  done->get_future().wait();
}

}  // namespace outspan::cuda

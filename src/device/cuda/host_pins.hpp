#pragma once
#include <map>
#include <set>

#include "base/thread_pool.hpp"
#include "device/cuda/gpu.hpp"
#include "device/device.hpp"

namespace outspan::cuda {

/// Page-locks arrays where they lie, for all of a worker's GPUs. Safe to use from any thread.
///
/// Copies through a staging buffer run at the speed of the host's memcpy, which is below that of a fast link.
/// Locking costs more than one such copy, so it is done, in the background, for bytes that move a second
/// time.
class HostPins {
public:
  /// Arrays are locked in parts of this size, and no copy may span two.
  static constexpr std::uint64_t kGranule = 32 << 20;

  explicit HostPins(std::shared_ptr<Gpu> gpu) : gpu_(std::move(gpu)) {}

  void note_transfer(device::HostMemory memory, ByteRange range);
  /// Whether the granule around `offset` is locked. It then stays so until `forget`.
  bool is_pinned(device::HostMemory memory, std::uint64_t offset);
  /// For a kernel, which finds the bytes at their host addresses. `completion` is called on another thread.
  void pin(device::HostMemory memory, ByteRange range, Completion completion);
  /// Waits until it is unlocked.
  void forget(device::HostMemory memory);

private:
  struct Array {
    Region moved;
    std::set<std::uint64_t> wanted, pinned;  // granules
  };
  static ByteRange bytes_of(device::HostMemory memory, std::uint64_t granule);
  CUresult lock_granule(device::HostMemory memory, std::uint64_t granule);

  std::shared_ptr<Gpu> gpu_;
  std::mutex mutex_;
  std::map<const std::byte*, Array> arrays_;
  /// What may still be locked for speed alone. The system needs memory that it can move.
  std::uint64_t allowance_ = usable_memory() / 2;
  ThreadPool thread_{1};  // Makes all the driver calls, in order.
};

}  // namespace outspan::cuda

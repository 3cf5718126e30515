#pragma once
#include <atomic>
#include <functional>

#include "device/cuda/driver.hpp"

namespace outspan::cuda {

/// Told, once, why a GPU can never be used again. Its unfinished commands then never complete.
using LossHandler = std::function<void(const std::string& reason)>;

/// None of these opens a context. The name has the UUID, which unlike the index is the same in every process.
int attribute_of(CUdevice device, CUdevice_attribute attribute);
unsigned architecture_of(CUdevice device);
std::string name_of(CUdevice device);

/// One GPU's primary context. Like all that is made in it, it lasts until the process ends.
/// Safe to use from any thread.
class Gpu {
public:
  /// Throws DriverError.
  Gpu(CUdevice device, LossHandler on_loss);

  CUdevice device() const { return device_; }
  CUcontext context() const { return context_; }
  int attribute(CUdevice_attribute which) const { return attribute_of(device_, which); }
  unsigned architecture() const { return architecture_of(device_); }

  /// Makes the context the calling thread's current one.
  void enter() const;
  /// Runs `work` in the context. An exception that it lets out loses the GPU.
  void attempt(const std::function<void()>& work) noexcept;

  /// Code and local memory take device memory outside the pool, at times when another program may have taken
  /// all the rest. So some is held back, and freed to try `work` again when it fails for want of memory.
  void with_reserve(const std::function<void()>& work);

private:
  CUdevice device_;
  CUcontext context_ = nullptr;
  LossHandler on_loss_;
  std::atomic<bool> is_lost_ = false;
  std::atomic<CUdeviceptr> reserve_ = 0;
};

}  // namespace outspan::cuda

#pragma once
#include "device/cuda/launcher.hpp"
#include "device/cuda/link.hpp"
#include "device/cuda/pool_memory.hpp"

namespace outspan::cuda {

/// What a worker's GPUs share.
struct Host {
  HostPins pins;
  ThreadPool copiers;
};

/// One GPU.
class CudaDevice final : public device::Device {
public:
  /// Call in the GPU's context. `peers` can copy from its pool. Throws DriverError.
  CudaDevice(std::shared_ptr<Gpu> gpu, std::shared_ptr<Host> host, std::uint64_t cap, unsigned sharers,
             const std::vector<CUdevice>& peers);

  /// By its place among the worker's devices.
  void add_peer(std::uint32_t index) { info_.peers.push_back(index); }

  const DeviceInfo& info() const override { return info_; }
  std::byte* pool() const override { return pool_.start(); }
  std::uint64_t grow_pool(std::uint64_t bytes) override;
  void forget_memory(device::HostMemory memory) override { host_->pins.forget(memory); }
  std::vector<BinaryEntry> inspect(const std::string& binary, const std::string& symbol) override;
  void add_kernel(KernelId id, ptx::Image image) override;
  void forget_kernel(KernelId id) override;
  EventPtr enqueue(device::Command command, const std::vector<EventPtr>& after,
                   Completion completion) override;

private:
  using TicketPtr = std::shared_ptr<Ticket>;
  /// Holds back an operation whose prerequisites have been issued, until it calls its argument.
  using Admission = std::function<void(std::function<void()>)>;

  void start(device::Copy copy, const std::vector<EventPtr>& after, const TicketPtr& ticket,
             Completion completion);
  void start(device::Clear clear, const std::vector<EventPtr>& after, const TicketPtr& ticket,
             Completion completion);
  void start(device::Run run, std::vector<EventPtr> after, const TicketPtr& ticket, Completion completion);
  void start_operation(Engine engine, std::function<void(CUstream)> issue, const std::vector<EventPtr>& after,
                       const TicketPtr& ticket, std::function<void()> finish, Admission admit = {});

  std::shared_ptr<Gpu> gpu_;
  std::shared_ptr<Host> host_;
  Launcher launcher_;
  PoolMemory pool_;
  DeviceInfo info_;
  Modules modules_;
  PrintLogs logs_;
  std::mutex mutex_;
  std::map<KernelId, std::shared_ptr<Kernel>> kernels_;
  Streams streams_;
  Link link_;
  ThreadPool compiler_{1};
};

}  // namespace outspan::cuda

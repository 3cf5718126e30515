#pragma once
#include <map>
#include <unordered_map>

#include "base/thread_pool.hpp"
#include "device/device.hpp"
#include "window/shared_memory.hpp"
#include "window/transport.hpp"
#include "wire/messages.hpp"

namespace outspan::worker {

/// How a worker is attached to its controller.
struct Attachment {
  std::optional<window::SharedMemory> controller_memory;  ///< A local worker has it.
  window::Interface interface;
};

/// Runs each step once its prerequisites have finished. One thread calls it. It lasts until its process
/// ends, as nothing else stops a kernel that never returns.
class Executor {
public:
  /// Called from any thread, once for each step.
  using Reporter = std::function<void(const wire::Report&)>;

  /// Throws if the device or the transport is not to be had.
  Executor(wire::Hello settings, Attachment attachment, Reporter report);

  std::string device_name() const { return device_->name(); }
  void accept(const Step& step);
  void lose(WorkerId peer);

private:
  struct HostArray {
    std::uint64_t base = 0;
    Pages own;
    Pages controllers;  // mapped on first use
    std::unique_ptr<window::Window> window;
    std::optional<Failure> failure;
  };
  /// A step that has been accepted.
  struct Task {
    std::vector<EventPtr> after;
    std::function<void(std::optional<Failure>, Bytes key)> finish;
    void succeed() const { finish({}, {}); }
  };

  void run(const step::Declare& order, const Task& task);
  void run(const step::Release& order, const Task& task);
  void run(const step::AddKernel& order, const Task& task);
  void run(const step::DropKernel& order, const Task& task);
  void run(const step::Expose& order, const Task& task);
  void run(const step::Fetch& order, const Task& task);
  void run(const step::Deliver& order, const Task& task);
  void run(const step::Upload& order, const Task& task);
  void run(const step::Download& order, const Task& task);
  void run(const step::Clear& order, const Task& task);
  void run(const step::Fill& order, const Task& task);
  void run(const step::Copy& order, const Task& task);
  void run(const step::Run& order, const Task& task);
  /// Stands in for a step that cannot run, and only keeps its place in the order.
  void run(const step::Conclude& order, const Task& task);

  HostArray& array(ArrayId id);
  device::Mapping mapping(const step::Binding& binding, const Launch& launch);
  Task after_preparing(const std::vector<step::Part>& parts, Task task);
  void finish_in_turn(const Task& task, const std::function<std::optional<Failure>()>& work);
  void on_device(std::vector<device::Command> commands, const Task& task);
  void on_host(const std::vector<ByteRange>& ranges, std::function<void(ByteRange)> work, const Task& task);
  void transfer(window::Transfer::Direction direction, WorkerId peer, const step::Part& part,
                const Bytes& key, const Task& task);

  wire::Hello settings_;
  Attachment attachment_;
  Reporter report_;
  std::unique_ptr<window::Transport> transport_;
  std::unique_ptr<device::Device> device_;
  std::byte* pool_ = nullptr;
  std::map<ArrayId, std::shared_ptr<HostArray>> arrays_;
  std::mutex mutex_;
  std::unordered_map<StepId, EventPtr> unfinished_;
  ThreadPool host_threads_;
};

}  // namespace outspan::worker

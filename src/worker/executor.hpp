#pragma once
#include <map>
#include <unordered_map>

#include "base/thread_pool.hpp"
#include "storage/storage.hpp"
#include "window/shared_memory.hpp"
#include "window/window_table.hpp"
#include "wire/lobby.hpp"
#include "wire/messages.hpp"
#include "worker/devices.hpp"

namespace outspan::worker {

/// How a worker is attached to its controller.
struct Attachment {
  std::optional<window::SharedMemory> controller_memory;  ///< A local worker has it.
  window::Interface interface;
  wire::Lobby* lobby = nullptr;  ///< That of its port, unless it is local.
  bool refuses_ucx = false;
};

/// Runs each step once its prerequisites have finished. One thread calls it. It lasts until its process
/// ends, as nothing else stops a kernel that never returns.
class Executor {
public:
  /// Called from any thread, once for each step, and when a GPU is lost.
  using Reporter = std::function<void(const wire::Report&)>;

  /// Throws if the devices or the transport are not to be had.
  Executor(wire::Hello settings, Attachment attachment, Reporter report);

  const Devices& devices() const { return devices_; }
  void accept(const Step& step);
  void lose(WorkerId peer);
  void renew() { transport_->renew(); }

private:
  struct HostArray {
    std::uint64_t base = 0;
    std::shared_ptr<const Pages> own = std::make_shared<Pages>();
    Pages controllers;  // mapped on first use
    bool may_lock = true;
    std::optional<Failure> failure;

    device::HostMemory memory() const { return {own->data(), own->size()}; }
  };
  /// A step that has been accepted.
  struct Task {
    StepId id{};
    std::vector<EventPtr> after;
    std::function<void(wire::Report)> report;  ///< Fills in the id, and ends the step.
    void finish(std::optional<Failure> failure = {}) const { report({.failure = std::move(failure)}); }
  };

  void run(const step::Declare& order, const Task& task);
  void run(const step::Release& order, const Task& task);
  void run(const step::AddKernel& order, const Task& task);
  void run(const step::DropKernel& order, const Task& task);
  void run(const step::Expose& order, const Task& task);
  void run(const step::Withdraw& order, const Task& task);
  void run(const step::Unpin& order, const Task& task);
  template <StorageStep Order>
  void run(const Order& order, const Task& task);
  void run(const step::Fetch& order, const Task& task);
  void run(const step::Deliver& order, const Task& task);
  void run(const step::Upload& order, const Task& task);
  void run(const step::Download& order, const Task& task);
  void run(const step::Move& order, const Task& task);
  void run(const step::Clear& order, const Task& task);
  void run(const step::Grow& order, const Task& task);
  void run(const step::Inspect& order, const Task& task);
  void run(const step::Fill& order, const Task& task);
  void run(const step::Copy& order, const Task& task);
  void run(const step::Combine& order, const Task& task);
  void run(const step::Summarise& order, const Task& task);
  void run(const step::Run& order, const Task& task);
  void run(const step::Chain& order, const Task& task);
  /// Stands in for a step that cannot run, and only keeps its place in the order.
  void run(const step::Conclude& order, const Task& task);

  HostArray& array(ArrayId id);
  device::Device& device(std::uint32_t index) const { return *devices_.all.at(index); }
  std::byte* in_pool(const step::Place& place, std::uint64_t offset) const;
  device::Copy staging(device::Copy::Direction direction, const step::Part& part, const step::Place& place);
  device::Mapping mapping(const step::Binding& binding);
  device::Run bound(const step::Run& order);
  /// Later steps get the device's own event, for which a GPU can wait without the host.
  void ends_with(const Task& task, EventPtr done);
  void let_go_of(const HostArray& host) const;
  /// With `holds_back`, the step does not start before the clock.
  static Task timed(Task task, bool holds_back);
  void finish_in_turn(const Task& task, const std::function<std::optional<Failure>()>& work);
  void on_device(std::uint32_t index, device::Command command, const Task& task);
  /// Calls `work` for each row of the strips, or for each part of a long one.
  void on_host(const std::vector<Strip>& strips, std::function<void(ByteRange)> work, const Task& task);
  void transfer(window::Transfer::Direction direction, WorkerId peer, const step::Part& part,
                const step::Window& window, const Task& task);

  wire::Hello settings_;
  Attachment attachment_;
  Reporter report_;
  std::unique_ptr<window::Transport> transport_;
  Devices devices_;
  std::map<ArrayId, std::shared_ptr<HostArray>> arrays_;
  std::mutex mutex_;
  std::unordered_map<StepId, EventPtr> unfinished_;
  window::WindowTable windows_;
  Storage storage_;
  ThreadPool host_threads_;
  ThreadPool slow_calls_{1};  // For those that a driver may keep waiting until a kernel ends.
};

}  // namespace outspan::worker

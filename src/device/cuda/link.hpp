#pragma once
#include "device/cuda/host_pins.hpp"
#include "device/cuda/ticket.hpp"

namespace outspan::cuda {

/// Copies between host memory and one GPU: directly where the host's side is page-locked, and otherwise
/// through locked buffers. Safe to use from any thread.
class Link {
public:
  /// Call in the GPU's context. The buffers are made now, because that would later wait for running kernels.
  Link(Streams& streams, HostPins& pins, ThreadPool& copiers, std::uint64_t pool_bytes);

  void start(device::Copy copy, const std::vector<EventPtr>& after, const std::shared_ptr<Ticket>& ticket,
             std::function<void()> finish);

private:
  using Segments = std::vector<device::Segment>;
  using Borrower = std::function<void(std::byte*)>;

  /// Each direction has its own, so that neither can starve the other.
  struct Buffers {
    std::vector<std::byte*> free;
    std::deque<Borrower> waiting;
  };
  void borrow(Buffers& buffers, Borrower borrower);
  void give_back(Buffers& buffers, std::byte* buffer);

  std::vector<Segments> in_batches(const Segments& segments) const;
  OperationPtr stage_up(Segments batch, Event& start);
  EventPtr stage_down(Segments batch, Event& start);

  Streams& streams_;
  HostPins& pins_;
  ThreadPool& copiers_;
  std::uint64_t buffer_bytes_;
  std::mutex mutex_;
  Buffers up_, down_;
};

}  // namespace outspan::cuda

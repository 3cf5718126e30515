#pragma once
#include "device/cuda/streams.hpp"

namespace outspan::cuda {

/// The event of a GPU's command. A later command need not wait for it on the host: once it has been issued,
/// the GPU can wait for its operations.
class Ticket : public Event, public std::enable_shared_from_this<Ticket> {
public:
  /// Says what the command consists of; call it once. `finish` runs when all of that has happened.
  void consist_of(std::vector<OperationPtr> operations, std::vector<EventPtr> host_work,
                  std::function<void()> finish);

  /// Calls `start` as soon as only operations stand between now and all of `events`, and passes it those.
  static void when_issued(const std::vector<EventPtr>& events,
                          std::function<void(std::vector<OperationPtr>)> start);

private:
  Event issued_;
  std::vector<OperationPtr> operations_;
};

}  // namespace outspan::cuda

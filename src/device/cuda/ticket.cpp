#include "device/cuda/ticket.hpp"

namespace outspan::cuda {

void Ticket::consist_of(std::vector<OperationPtr> operations, std::vector<EventPtr> host_work,
                        std::function<void()> finish) {
  auto issues = host_work, ends = std::move(host_work);
  for (const auto& operation : operations) {
    issues.emplace_back(operation, &operation->issued);
    ends.emplace_back(operation, &operation->finished);
  }
  operations_ = std::move(operations);
  after_all(issues, [self = shared_from_this()] { self->issued_.signal(); });
  after_all(ends, [self = shared_from_this(), finish = std::move(finish)] {
    finish();
    self->signal();
  });
}

void Ticket::when_issued(const std::vector<EventPtr>& events,
                         std::function<void(std::vector<OperationPtr>)> start) {
  auto gates = events;
  std::vector<std::shared_ptr<Ticket>> tickets;
  for (auto& gate : gates) {
    if (auto ticket = std::dynamic_pointer_cast<Ticket>(gate)) {
      gate = EventPtr(ticket, &ticket->issued_);
      tickets.push_back(std::move(ticket));
    }
  }
  after_all(gates, [tickets = std::move(tickets), start = std::move(start)] {
    std::vector<OperationPtr> operations;
    for (const auto& ticket : tickets)
      operations.insert(operations.end(), ticket->operations_.begin(), ticket->operations_.end());
    start(std::move(operations));
  });
}

}  // namespace outspan::cuda

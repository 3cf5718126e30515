#pragma once
#include <deque>

#include "window/fence.hpp"
#include "window/sealed_messages.hpp"
#include "window/stall_clock.hpp"
#include "window/transport.hpp"

namespace outspan::window::sealed {

/// The transfers that this process makes with one other. Only the transport's thread may use it.
class Peer {
public:
  Peer(WorkerId id, Fence& fence) : id_(id), fence_(fence) {}

  /// Transfers wait until there is a connection.
  void start(Transfer transfer, Completion completion);
  void connect(std::shared_ptr<wire::Channel> channel);
  /// Fails all transfers, present and future. `reason` is a clause.
  void fail(const std::string& reason);

  /// What to poll for; the descriptor is negative without a connection.
  pollfd interest() const { return channel_ ? channel_->interest() : pollfd{-1, 0, 0}; }
  /// Takes answers, sends requests, and notices a stall. Call it several times a second while it is busy.
  void advance(bool is_ready);
  bool is_busy() const { return !unsent_.empty() || !sent_.empty(); }

private:
  struct Job {
    Transfer transfer;  // with the ranges that are left, last first
    Completion completion;
    std::uint64_t window = 0;
    std::size_t unanswered = 0;
    std::optional<Failure> failure;

    bool is_put() const { return transfer.direction == Transfer::Direction::Put; }
    std::byte* local(std::uint64_t offset) const { return transfer.local + (transfer.origin + offset); }
    void finish() const { completion(failure); }
  };
  struct Chunk {
    std::shared_ptr<Job> job;
    Request request;
    std::uint64_t bytes = 0;
  };

  static void prepare(Job& job);
  static Chunk cut_chunk(const std::shared_ptr<Job>& job);
  void send_request();
  void take_answer(const Bytes& message);
  Failure failure_of(const Job& job) const;

  WorkerId id_;
  Fence& fence_;
  std::shared_ptr<wire::Channel> channel_;
  std::optional<std::string> fault_;
  std::deque<std::shared_ptr<Job>> unsent_;  // those with ranges left
  std::deque<Chunk> sent_;
  StallClock stall_;
};

}  // namespace outspan::window::sealed

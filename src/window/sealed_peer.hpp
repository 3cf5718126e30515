#pragma once
#include "window/fence.hpp"
#include "window/pipeline.hpp"

namespace outspan::window::sealed {

/// The connection on which this process asks one other, which answers each request in turn. Only the
/// transport's thread may use it.
class Peer final : Link {
public:
  /// `call` is used once, on first need, and leads to `connect` or to the pipeline's failure.
  Peer(WorkerId id, Fence& fence, std::function<void()> call)
      : id_(id), fence_(fence), call_(std::move(call)) {}

  Pipeline& pipeline() { return pipeline_; }
  bool is_busy() const { return pipeline_.is_busy(); }
  void connect(std::shared_ptr<wire::Channel> channel);

  /// What to poll for; the descriptor is negative without a connection.
  pollfd interest() const { return channel_ ? channel_->interest() : pollfd{-1, 0, 0}; }
  /// Takes answers, sends requests, and concludes. Call it several times a second while it is busy.
  void advance(bool is_ready);

private:
  void reach(const RemoteWindow& window) override;
  std::size_t most_in_flight() const override;
  void send(Ticket ticket, Message request) override;
  void disconnect() override;

  WorkerId id_;
  Fence& fence_;
  std::function<void()> call_;
  std::shared_ptr<wire::Channel> channel_;
  Ticket next_answered_ = 0;
  Pipeline pipeline_{*this};
};

}  // namespace outspan::window::sealed

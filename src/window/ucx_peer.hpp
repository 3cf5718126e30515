#pragma once
#include "window/pipeline.hpp"
#include "window/ucx_messenger.hpp"
#include "window/ucx_rma.hpp"

namespace outspan::window {

/// What a window's key holds.
struct UcxKey {
  WindowKey window;
  Bytes worker_address, access_key;
};
void serialize(auto& archive, UcxKey& key) { archive(key.window, key.worker_address, key.access_key); }

/// The endpoint on which this process asks one other. Only the thread that owns `worker` may use it.
class UcxPeer final : Link {
public:
  UcxPeer(WorkerId id, ucp_worker_h worker, UcxMessenger& messenger, const Neighbour& self, Shortcut shortcut)
      : id_(id), worker_(worker), messenger_(messenger), self_(self), uses_rma_(shortcut == Shortcut::Rma) {}
  ~UcxPeer() override { disconnect(); }

  Pipeline& pipeline() { return pipeline_; }
  void lose() { pipeline_.fail(ucx().ucs_status_string(UCS_ERR_CONNECTION_RESET)); }

  /// Throws DamagedMessage.
  void take_reply(const Envelope& reply, MessageView message);
  /// Moves runs, sends and concludes. Returns whether anything happened. No transfer has more patience than
  /// is given here.
  bool advance(std::chrono::milliseconds most_patience);

private:
  void reach(const RemoteWindow& window) override;
  std::size_t most_in_flight() const override;
  void send(Ticket ticket, Message request) override;
  bool has_shortcut() const override { return uses_rma_ || neighbour_; }
  void move(Ticket ticket, const Run& run) override;
  void disconnect() override;

  void post(Envelope envelope, Message message = {});
  void take_welcome(const Envelope& reply);
  void carry_on(const Envelope& reply);

  WorkerId id_;
  ucp_worker_h worker_;
  UcxMessenger& messenger_;
  Neighbour self_;
  bool uses_rma_;

  ucp_ep_h endpoint_ = nullptr;
  ucs_status_t fault_ = UCS_OK;
  bool is_welcome_ = false;
  std::optional<Neighbour> neighbour_;
  std::map<Ticket, Run> runs_;     // until their replies
  std::vector<Envelope> replies_;  // to be acted on outside UCX's progress
  UcxRma rma_;
  Pipeline pipeline_{*this};
};

}  // namespace outspan::window

#include "window/ucx_peer.hpp"

namespace outspan::window {
namespace {

/// This bounds what UCX holds back for one peer when it is out of resources.
constexpr std::size_t kChunksInFlight = 16;

UcxKey unpack(const Bytes& packed) {
  UcxKey key;
  wire::Decoder{packed}(key).finish();
  return key;
}

}  // namespace

void UcxPeer::reach(const RemoteWindow& window) {
  if (endpoint_ != nullptr || fault_ != UCS_OK) return;
  const auto address = unpack(window.key).worker_address;
  const auto on_error = [](void* self, ucp_ep_h, ucs_status_t status) {
    static_cast<UcxPeer*>(self)->fault_ = status;
  };
  const ucp_ep_params_t parameters{.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS |
                                                 UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                                                 UCP_EP_PARAM_FIELD_ERR_HANDLER,
                                   .address = reinterpret_cast<const ucp_address_t*>(address.data()),
                                   .err_mode = UCP_ERR_HANDLING_MODE_PEER,
                                   .err_handler = {on_error, this}};
  fault_ = ucx().ucp_ep_create(worker_, &parameters, &endpoint_);
  if (fault_ != UCS_OK) return;
  const bool is_near = !uses_rma_ && medium_of(endpoint_) == Medium::SharedMemory;
  post({.kind = Envelope::Kind::Greeting, .sender = is_near ? std::optional(self_) : std::nullopt});
}

void UcxPeer::take_welcome(const Envelope& reply) {
  if (std::exchange(is_welcome_, true)) return;
  const auto medium = medium_of(endpoint_);
  if (medium == Medium::SharedMemory && reply.sender && reply.sender->is_readable())
    neighbour_ = reply.sender;
  uses_rma_ |= medium == Medium::Fabric;
}

void UcxPeer::disconnect() {
  if (endpoint_ == nullptr) return;
  const ucp_request_param_t by_force{.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                     .flags = UCP_EP_CLOSE_FLAG_FORCE};
  auto* closing = ucx().ucp_ep_close_nbx(std::exchange(endpoint_, nullptr), &by_force);
  if (UCS_PTR_IS_PTR(closing)) {
    while (ucx().ucp_request_check_status(closing) == UCS_INPROGRESS) ucx().ucp_worker_progress(worker_);
    ucx().ucp_request_free(closing);
  }
  rma_.clear();
  runs_.clear();
  replies_.clear();
}

std::size_t UcxPeer::most_in_flight() const { return is_welcome_ && fault_ == UCS_OK ? kChunksInFlight : 0; }

void UcxPeer::post(Envelope envelope, Message message) {
  envelope.asked = id_;
  if (const auto status = messenger_.send(endpoint_, envelope, std::move(message)); status != UCS_OK)
    fault_ = status;
}

void UcxPeer::send(Ticket ticket, Message request) {
  post({.kind = Envelope::Kind::Request, .ticket = ticket}, std::move(request));
}

/// The peer checks each run against its open windows before it moves.
void UcxPeer::move(Ticket ticket, const Run& run) {
  runs_[ticket] = run;
  if (!neighbour_ || run.transfer->direction == Transfer::Direction::Get)
    return post({.kind = Envelope::Kind::Locate, .ticket = ticket, .place = run.place});
  post({.kind = Envelope::Kind::Pull,
        .ticket = ticket,
        .place = run.place,
        .address = reinterpret_cast<std::uintptr_t>(run.local),
        .sender = self_});
}

void UcxPeer::take_reply(const Envelope& reply, MessageView message) {
  if (endpoint_ == nullptr) return;
  if (reply.kind != Envelope::Kind::Request) return replies_.push_back(reply);
  pipeline_.take_answer(reply.ticket, message);
}

void UcxPeer::carry_on(const Envelope& reply) {
  if (reply.kind == Envelope::Kind::Greeting) return take_welcome(reply);
  const auto found = runs_.extract(reply.ticket);
  if (!found) return;
  const auto& run = found.mapped();
  if (reply.answer != Answer::Done || reply.kind == Envelope::Kind::Pull) {
    pipeline_.take_answer(reply.ticket, reply.answer);
  } else if (neighbour_) {
    const bool has_read = neighbour_->read(reply.address, {run.local, run.place.width});
    pipeline_.take_answer(reply.ticket, has_read ? Answer::Done : Answer::Unreadable);
  } else {
    rma_.start(endpoint_, reply.ticket, run, reply.address,
               [&] { return unpack(run.transfer->window.key).access_key; });
  }
}

bool UcxPeer::advance(std::chrono::milliseconds most_patience) {
  bool has_moved = !replies_.empty();
  try {
    if (fault_ == UCS_OK) {
      for (const auto& reply : std::exchange(replies_, {})) carry_on(reply);
      for (const auto ticket : rma_.take_finished())
        pipeline_.take_answer(ticket, Answer::Done), has_moved = true;
      has_moved |= pipeline_.send();
    }
    if (fault_ != UCS_OK) pipeline_.fail(ucx().ucs_status_string(fault_));
  } catch (const std::exception& error) {
    pipeline_.fail(error.what());
  }
  pipeline_.conclude(most_patience);
  return has_moved;
}

}  // namespace outspan::window

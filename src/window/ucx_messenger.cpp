#include "window/ucx_messenger.hpp"

namespace outspan::window {
namespace {

constexpr unsigned kMessageId = 0;

}  // namespace

UcxMessenger::UcxMessenger(ucp_worker_h worker, Receiver receiver) : receiver_(std::move(receiver)) {
  const auto on_message = [](void* self, const void* header, std::size_t header_bytes, void* data,
                             std::size_t bytes, const ucp_am_recv_param_t* about) {
    if ((about->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) != 0) return UCS_OK;
    try {
      static_cast<UcxMessenger*>(self)->receive(
          {static_cast<const std::uint8_t*>(header), header_bytes},
          {static_cast<const std::uint8_t*>(data), bytes},
          (about->recv_attr & UCP_AM_RECV_ATTR_FIELD_REPLY_EP) != 0 ? about->reply_ep : nullptr);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): its transfer stalls
    }
    return UCS_OK;
  };
  const ucp_am_handler_param_t handler{
      .field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_FLAGS |
                    UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_ARG,
      .id = kMessageId,
      .flags = UCP_AM_FLAG_WHOLE_MSG,
      .cb = on_message,
      .arg = this};
  check_ucx(ucx().ucp_worker_set_am_recv_handler(worker, &handler), "take messages");
}

/// UCX's header has the envelope, and the head if there is a tail. Its data is the rest.
ucs_status_t UcxMessenger::send(ucp_ep_h endpoint, const Envelope& envelope, Message message) {
  auto& parcel = leaving_.emplace_front(Parcel{this});
  parcel.position = leaving_.begin();
  auto data = message.tail;
  if (data.empty()) data = parcel.head = std::exchange(message.head, {});
  parcel.header = wire::Encoder()(envelope, message.head).take();

  const auto when_sent = [](void* request, ucs_status_t, void* sent) {
    static_cast<Parcel*>(sent)->owner->release(*static_cast<Parcel*>(sent));
    ucx().ucp_request_free(request);
  };
  const ucp_request_param_t parameters{
      .op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS | UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA,
      .flags = UCP_AM_SEND_FLAG_EAGER | (envelope.is_reply ? 0U : unsigned{UCP_AM_SEND_FLAG_REPLY}),
      .cb = {.send = when_sent},
      .user_data = &parcel};
  auto* request = ucx().ucp_am_send_nbx(endpoint, kMessageId, parcel.header.data(), parcel.header.size(),
                                        data.data(), data.size(), &parameters);
  if (UCS_PTR_IS_PTR(request)) return UCS_OK;
  release(parcel);
  return UCS_PTR_STATUS(request);
}

void UcxMessenger::release(Parcel& parcel) {
  give_back(std::move(parcel.head));
  leaving_.erase(parcel.position);
}

void UcxMessenger::receive(std::span<const std::uint8_t> header, std::span<const std::uint8_t> data,
                           ucp_ep_h sender) {
  Envelope envelope;
  Bytes head;
  wire::Decoder{header}(envelope, head).finish();
  if (envelope.is_reply || sender != nullptr)
    receiver_(envelope, head.empty() ? MessageView{data} : MessageView{head, data}, sender);
}

}  // namespace outspan::window

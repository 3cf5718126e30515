#include "window/ucx_messenger.hpp"

#include <cstring>
#include <sstream>

namespace outspan::window {
namespace {

constexpr unsigned kMessageId = 0;

struct Header {
  enum Kind : std::uint8_t { kGet, kPut, kAnswer };
  std::uint64_t kind = kGet, ticket = 0, address = 0, bytes = 0;
};

/// UCX reads the header until the message has left.
ucs_status_t send(ucp_ep_h endpoint, const Header& header, std::span<const std::byte> data) {
  auto kept = std::make_unique<Header>(header);
  const auto when_sent = [](void* request, ucs_status_t, void* own) {
    delete static_cast<Header*>(own);
    ucx().ucp_request_free(request);
  };
  const ucp_request_param_t parameters{
      .op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS | UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA,
      .flags =
          UCP_AM_SEND_FLAG_EAGER | (header.kind == Header::kAnswer ? 0U : unsigned{UCP_AM_SEND_FLAG_REPLY}),
      .cb = {.send = when_sent},
      .user_data = kept.get()};
  auto* request = ucx().ucp_am_send_nbx(endpoint, kMessageId, kept.get(), sizeof(Header), data.data(),
                                        data.size(), &parameters);
  if (!UCS_PTR_IS_PTR(request)) return UCS_PTR_STATUS(request);
  std::ignore = kept.release();
  return UCS_OK;
}

}  // namespace

bool UcxMessenger::is_needed_for(ucp_ep_h endpoint) {
  std::istringstream lines(printed_by([&](FILE* stream) { ucx().ucp_ep_print_info(endpoint, stream); }));
  for (std::string line; std::getline(lines, line);) {  // "#   lane[0]:  2:tcp/eth0.0 md[1] -> ..."
    if (line.find("lane[") != std::string::npos && line.find(":tcp/") == std::string::npos) return false;
  }
  return true;
}

void UcxMessenger::serve(ucp_worker_h worker) {
  const auto on_message = [](void* self, const void* header, std::size_t header_bytes, void* data,
                             std::size_t bytes, const ucp_am_recv_param_t* about) {
    if ((about->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) != 0) return UCS_OK;
    static_cast<UcxMessenger*>(self)->receive(
        {static_cast<const std::byte*>(header), header_bytes}, {static_cast<const std::byte*>(data), bytes},
        (about->recv_attr & UCP_AM_RECV_ATTR_FIELD_REPLY_EP) != 0 ? about->reply_ep : nullptr);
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

std::pair<UcxMessenger::Ticket, ucs_status_t> UcxMessenger::start(ucp_ep_h endpoint,
                                                                  Transfer::Direction direction,
                                                                  std::span<std::byte> local,
                                                                  std::uint64_t remote) {
  const auto ticket = next_ticket_++;
  const bool gets = direction == Transfer::Direction::Get;
  awaited_[ticket] = gets ? local : std::span<std::byte>();
  return {ticket, send(endpoint, {gets ? Header::kGet : Header::kPut, ticket, remote, local.size()},
                       gets ? std::span<std::byte>() : local)};
}

/// If an answer cannot be sent, whoever asked has gone.
void UcxMessenger::receive(std::span<const std::byte> header, std::span<const std::byte> data,
                           ucp_ep_h sender) {
  Header own;
  if (header.size() != sizeof own) return;
  std::memcpy(&own, header.data(), sizeof own);
  if (own.kind == Header::kAnswer) {
    const auto target = awaited_.find(own.ticket);
    if (target == awaited_.end() || target->second.size() != data.size()) return;
    std::ranges::copy(data, target->second.begin());
    awaited_.erase(target);
  } else if (sender != nullptr) {
    auto* memory = reinterpret_cast<std::byte*>(own.address);  // NOLINT(performance-no-int-to-ptr)
    std::ranges::copy(data, memory);
    send(sender, {Header::kAnswer, own.ticket}, {memory, own.kind == Header::kGet ? own.bytes : 0});
  }
}

}  // namespace outspan::window

#pragma once
#include <list>

#include "window/envelope.hpp"
#include "window/ucx_library.hpp"

namespace outspan::window {

/// Sends and receives active messages. Only the thread that owns the UCX worker may use it, and it must
/// outlive that worker.
class UcxMessenger {
public:
  /// Runs within UCX's progress. Only what is not a reply comes with an endpoint, for its reply.
  using Receiver = std::function<void(const Envelope&, MessageView, ucp_ep_h)>;

  /// Throws WorkerError.
  UcxMessenger(ucp_worker_h worker, Receiver receiver);
  UcxMessenger(const UcxMessenger&) = delete;
  UcxMessenger& operator=(const UcxMessenger&) = delete;

  /// UCX keeps the message until it has room for it, and reads its tail until then or until the endpoint is
  /// closed. A failure may also go to the endpoint's handler.
  ucs_status_t send(ucp_ep_h endpoint, const Envelope& envelope, Message message = {});
  bool is_sending() const { return !leaving_.empty(); }

private:
  struct Parcel {
    UcxMessenger* owner = nullptr;
    std::list<Parcel>::iterator position;
    Bytes header, head;
  };

  void release(Parcel& parcel);
  void receive(std::span<const std::uint8_t> header, std::span<const std::uint8_t> data, ucp_ep_h sender);

  Receiver receiver_;
  std::list<Parcel> leaving_;
};

}  // namespace outspan::window

#include "worker/transports.hpp"

#include "window/sealed_transport.hpp"

namespace outspan::worker {

std::unique_ptr<window::Transport> open_transport(const wire::Hello& hello, const Attachment& attachment) {
  if (hello.context_key) {
    window::Membership membership{*hello.context_key, hello.id};
    if (attachment.lobby != nullptr) membership.addresses = hello.names;
    return window::open_sealed(std::move(membership), attachment.lobby);
  }
  if (attachment.refuses_ucx) {
    throw ArgumentError(
        "It was started with --transport sealed. Connect with transport=\"sealed\", or set "
        "OUTSPAN_TRANSPORT=sealed.");
  }
  return window::open_ucx(attachment.interface);
}

}  // namespace outspan::worker

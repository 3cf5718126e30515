#pragma once
#include "window/open_windows.hpp"
#include "window/ucx_messenger.hpp"

namespace outspan::window {

/// Answers other processes' messages. UCX's own emulation of put and get checks nothing, and aborts the
/// process when an answer cannot be sent, as to a peer that has just died. Only the thread that owns the UCX
/// worker may use it.
class UcxServer {
public:
  UcxServer(OpenWindows& windows, const Neighbour& self) : windows_(windows), self_(self) {}

  /// Throws DamagedMessage.
  void answer(const Envelope& asked, MessageView message, ucp_ep_h sender, UcxMessenger& messenger);

private:
  Answer pull(const Envelope& asked);

  OpenWindows& windows_;
  Neighbour self_;
  std::map<std::uint64_t, Neighbour> neighbours_;  // by their stamps
};

}  // namespace outspan::window

#pragma once
#include <unordered_map>

#include "window/ucx_library.hpp"

namespace outspan::window {

/// Puts and gets by way of active messages, for peers that only TCP reaches. UCX's own emulation of them
/// aborts the process when an answer cannot be sent, as to a peer that has just died. Only the thread that
/// owns the UCX worker may use it, and it must outlive that worker.
class UcxMessenger {
public:
  using Ticket = std::uint64_t;
  /// It fits one of TCP's segments, so UCX need not put it together again.
  static constexpr std::uint64_t kMostBytes = 240 << 10;

  static bool is_needed_for(ucp_ep_h endpoint);

  /// Answers other processes from here on. Throws WorkerError.
  void serve(ucp_worker_h worker);

  /// `local` stays valid until the ticket is done or given up. A failure may also go to the endpoint's
  /// handler.
  std::pair<Ticket, ucs_status_t> start(ucp_ep_h endpoint, Transfer::Direction direction,
                                        std::span<std::byte> local, std::uint64_t remote);
  bool is_done(Ticket ticket) const { return !awaited_.contains(ticket); }
  void give_up(Ticket ticket) { awaited_.erase(ticket); }

private:
  void receive(std::span<const std::byte> header, std::span<const std::byte> data, ucp_ep_h sender);

  std::unordered_map<Ticket, std::span<std::byte>> awaited_;  // with where the answer goes
  Ticket next_ticket_ = 0;
};

}  // namespace outspan::window

#pragma once
#include <deque>
#include <map>

#include "window/link.hpp"
#include "window/ucx_library.hpp"

namespace outspan::window {

/// UCX's own puts and gets on one endpoint. What fails throws std::runtime_error with a clause, and the
/// endpoint must then be closed. Only the thread that owns the UCX worker may use it.
class UcxRma {
public:
  /// `access_key` is called only if that of the run's window has not been unpacked yet.
  void start(ucp_ep_h endpoint, Ticket ticket, const Link::Run& run, std::uint64_t address,
             const std::function<Bytes()>& access_key);
  /// The runs that have arrived.
  std::vector<Ticket> take_finished();
  /// Call it once the endpoint is closed.
  void clear();

private:
  struct Operation {
    std::unique_ptr<void, void (*)(void*)> request;  // null if it finished at once
    std::uint64_t window = 0;
    std::optional<Ticket> ticket;  // for a run's last operation
  };

  ucp_rkey_h access_to(ucp_ep_h endpoint, std::uint64_t window, const std::function<Bytes()>& access_key);
  void track(ucs_status_ptr_t request, std::uint64_t window, std::optional<Ticket> ticket);

  std::map<std::uint64_t, std::unique_ptr<ucp_rkey, void (*)(ucp_rkey_h)>> keys_;  // by window
  std::deque<Operation> operations_;
};

}  // namespace outspan::window

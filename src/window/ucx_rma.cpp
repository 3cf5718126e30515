#include "window/ucx_rma.hpp"

namespace outspan::window {
namespace {

/// Nobody says when a window closes, so the keys of the oldest ones make room.
constexpr std::size_t kMostKeys = 256;

void require(ucs_status_t status) {
  if (status != UCS_OK) throw std::runtime_error(ucx().ucs_status_string(status));
}

}  // namespace

ucp_rkey_h UcxRma::access_to(ucp_ep_h endpoint, std::uint64_t window,
                             const std::function<Bytes()>& access_key) {
  if (const auto known = keys_.find(window); known != keys_.end()) return known->second.get();
  for (auto key = keys_.begin(); key != keys_.end() && keys_.size() >= kMostKeys;)
    key = std::ranges::count(operations_, key->first, &Operation::window) == 0 ? keys_.erase(key)
                                                                               : std::next(key);
  ucp_rkey_h access = nullptr;
  require(ucx().ucp_ep_rkey_unpack(endpoint, access_key().data(), &access));
  keys_.try_emplace(window, access, ucx().ucp_rkey_destroy);
  return access;
}

void UcxRma::track(ucs_status_ptr_t request, std::uint64_t window, std::optional<Ticket> ticket) {
  if (UCS_PTR_IS_ERR(request)) require(UCS_PTR_STATUS(request));
  operations_.push_back({{request, ucx().ucp_request_free}, window, ticket});
}

void UcxRma::start(ucp_ep_h endpoint, Ticket ticket, const Link::Run& run, std::uint64_t address,
                   const std::function<Bytes()>& access_key) {
  const ucp_request_param_t plain{};
  const auto window = run.place.window;
  auto* access = access_to(endpoint, window, access_key);
  if (run.transfer->direction == Transfer::Direction::Get)
    return track(ucx().ucp_get_nbx(endpoint, run.local, run.place.width, address, access, &plain), window,
                 ticket);
  // A put that has finished has only left.
  track(ucx().ucp_put_nbx(endpoint, run.local, run.place.width, address, access, &plain), window, {});
  track(ucx().ucp_ep_flush_nbx(endpoint, &plain), window, ticket);
}

std::vector<Ticket> UcxRma::take_finished() {
  std::vector<Ticket> finished;
  for (; !operations_.empty(); operations_.pop_front()) {
    const auto& [request, window, ticket] = operations_.front();
    const auto status = request ? ucx().ucp_request_check_status(request.get()) : UCS_OK;
    if (status == UCS_INPROGRESS) break;
    require(status);
    if (ticket) finished.push_back(*ticket);
  }
  return finished;
}

void UcxRma::clear() {
  operations_.clear();
  keys_.clear();
}

}  // namespace outspan::window

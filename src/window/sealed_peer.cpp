#include "window/sealed_peer.hpp"

namespace outspan::window::sealed {
namespace {

/// No more is asked until answers come, which bounds what either side holds for the other.
constexpr std::size_t kChunksInFlight = 8;

}  // namespace

void Peer::reach(const RemoteWindow& /*window*/) {
  if (call_) std::exchange(call_, nullptr)();
}

void Peer::connect(std::shared_ptr<wire::Channel> channel) {
  if (pipeline_.has_failed() || channel_) return channel->cut_off();
  channel_ = std::move(channel);
}

void Peer::disconnect() {
  if (channel_) std::exchange(channel_, nullptr)->cut_off();
}

std::size_t Peer::most_in_flight() const { return channel_ ? kChunksInFlight : 0; }

void Peer::send(Ticket /*ticket*/, Message request) {
  auto whole = std::move(request).joined();
  channel_->send(whole);
  give_back(std::move(whole));
}

void Peer::advance(bool is_ready) {
  try {
    // This ends, as no more is asked meanwhile.
    while (const auto message = is_ready && channel_ ? channel_->receive() : std::nullopt) {
      const auto pass = fence_.pass(id_);
      pipeline_.take_answer(next_answered_++, MessageView{*message});
    }
    if (channel_) {
      const auto pass = fence_.pass(id_);
      pipeline_.send();
    }
  } catch (const std::exception& error) {
    pipeline_.fail(error.what());
  }
  pipeline_.conclude();
}

}  // namespace outspan::window::sealed

// The data connections of a process, and the thread that drives them.
#include "window/sealed_transport.hpp"

#include <fmt/format.h>

#include <thread>

#include "plan/cluster.hpp"
#include "window/open_windows.hpp"
#include "window/sealed_calls.hpp"
#include "window/sealed_peer.hpp"
#include "window/task_queue.hpp"

namespace outspan::window {
namespace sealed {
namespace {

/// So many requests of one peer are answered before the others have their turn.
constexpr int kAnswersAtATime = 4;
constexpr int kStallCheckMs = 100;

class SealedTransport final : public Transport {
public:
  SealedTransport(Membership membership, wire::Lobby* lobby)
      : membership_(std::move(membership)), lobby_(lobby) {
    if (membership_.self == kController) {
      call_all_workers();
    } else if (lobby_ == nullptr) {
      lobby_ = &own_lobby_.emplace(local_listener(membership_));
    }
  }

  /// Apart from the constructor, so that the destructor undoes it if it fails halfway.
  void open() {
    thread_ = std::thread([this] { serve(); });
    if (lobby_ == nullptr) return;
    lobby_->expect(token_of(membership_), [this](std::shared_ptr<wire::Channel> channel) {
      channel->limit_to(kLongestMessage);
      tasks().post([this, channel = std::move(channel)] { guests_.push_back({channel}); });
    });
    if (own_lobby_) lobby_thread_ = std::thread([this] { own_lobby_->serve(); });
  }

  ~SealedTransport() override {
    if (lobby_ != nullptr) lobby_->forget(token_of(membership_));
    if (own_lobby_) own_lobby_->stop();
    is_stopping_ = true;
    tasks().wake();
    if (lobby_thread_.joinable()) lobby_thread_.join();
    if (thread_.joinable()) thread_.join();
    for (auto& [id, thread] : callers_) thread.join();
  }

  std::unique_ptr<Window> expose(std::span<std::byte> memory) override { return windows_.expose(memory); }

  void lose(WorkerId id) override {
    fence_.shut_out(id);
    tasks().post([this, id] {
      pipeline(id).fail(Fence::kReason);
      for (auto& guest : guests_) {
        if (guest.id == id) guest.dismiss();
      }
    });
  }

private:
  /// A connection on which this process answers.
  struct Guest {
    std::shared_ptr<wire::Channel> channel;  // null once it has ended
    std::optional<WorkerId> id;              // once it has introduced itself

    void dismiss() {
      if (channel) std::exchange(channel, nullptr)->cut_off();
    }
  };

  Peer& peer(WorkerId id) {
    const auto call = [this, id] {
      if (id != kController) call_in_background(id);
    };
    return peers_.try_emplace(id, id, fence_, call).first->second;
  }
  Pipeline& pipeline(WorkerId id) override { return peer(id).pipeline(); }

  void call_all_workers() {
    for (WorkerId id{}; const auto& address : membership_.addresses) {
      try {
        guests_.push_back({call(membership_, id), id});
      } catch (const wire::ConnectionLost& loss) {
        throw WorkerError(
            fmt::format("Worker {} takes no connection for data: {}. Check that it runs, and that its "
                        "address leads only to it.",
                        address, loss.what()));
      }
      id = successor(id);
    }
  }

  void call_in_background(WorkerId id) {
    const auto attempt = [this, id] {
      try {
        tasks().post(
            [this, id, channel = std::shared_ptr(call(membership_, id))] { peer(id).connect(channel); });
      } catch (const std::exception& error) {
        tasks().post([this, id, reason = std::string(error.what())] { pipeline(id).fail(reason); });
      }
      tasks().post([this, id] { callers_.extract(id).mapped().join(); });
    };
    try {
      callers_.emplace(id, attempt);
    } catch (const std::system_error& error) {
      const auto reason = fmt::format("there is no thread to call it ({})", error.what());
      tasks().post([this, id, reason] { pipeline(id).fail(reason); });
    }
  }

  void serve() {
    while (!is_stopping_) {
      const auto polled = wait();
      auto event = polled.begin();
      for (auto& guest : guests_) attend(guest, (event++)->revents);
      for (auto& [id, peer] : peers_) peer.advance((event++)->revents != 0);
      if (event->revents != 0) tasks().acknowledge();
      for (const auto& task : tasks().take()) task();
      for (auto& [id, peer] : peers_) peer.advance(false);
      std::erase_if(guests_, [](const Guest& guest) { return !guest.channel; });
    }
  }

  /// Returns the events of the guests, of the peers and of the tasks, in that order.
  std::vector<pollfd> wait() const {
    std::vector<pollfd> wanted;
    const bool is_busy = std::ranges::any_of(std::views::values(peers_), &Peer::is_busy);
    int patience = is_busy ? kStallCheckMs : -1;
    for (const auto& guest : guests_) {
      wanted.emplace_back(guest.channel->interest()).events |= POLLRDHUP;
      if (guest.channel->has_message()) patience = 0;
    }
    for (const auto& [id, peer] : peers_) wanted.push_back(peer.interest());
    wanted.push_back(tasks().interest());
    poll(wanted.data(), wanted.size(), patience);
    return wanted;
  }

  void attend(Guest& guest, short events) {
    // It has given its transfers up as failed, so the puts that are still here must not land.
    if ((events & (POLLRDHUP | POLLHUP | POLLERR)) != 0) return guest.dismiss();
    if (events == 0 && !guest.channel->has_message()) return;
    try {
      for (int count = 0; count < kAnswersAtATime && guest.channel; ++count) {
        const auto message = guest.channel->receive();
        if (!message) return;
        guest.id ? answer(guest, *message) : meet(guest, *message);
      }
    } catch (const std::exception&) {
      guest.dismiss();  // The other side tells of it.
    }
  }

  void meet(Guest& guest, const Bytes& message) {
    Introduction introduction;
    wire::Decoder{message}(introduction).finish();
    if (introduction.called != membership_.self) return guest.dismiss();
    guest.id = introduction.caller;
    if (guest.id == kController)
      tasks().post(
          [this, channel = std::exchange(guest.channel, nullptr)] { peer(kController).connect(channel); });
  }

  void answer(const Guest& guest, const Bytes& request) {
    auto pass = fence_.pass(*guest.id);
    Bytes reply;
    windows_.serve({request}, [&](Message answer) { reply = std::move(answer).joined(); });
    pass.unlock();
    guest.channel->send(reply);
    give_back(std::move(reply));
  }

  const Membership membership_;
  std::optional<wire::Lobby> own_lobby_;
  wire::Lobby* lobby_;
  Fence fence_;
  OpenWindows windows_;

  // Only `thread_` uses these while it runs.
  std::vector<Guest> guests_;
  std::map<WorkerId, Peer> peers_;
  std::map<WorkerId, std::thread> callers_;

  std::atomic<bool> is_stopping_ = false;
  std::thread thread_, lobby_thread_;
};

}  // namespace
}  // namespace sealed

std::unique_ptr<Transport> open_sealed(Membership membership, wire::Lobby* lobby) {
  auto transport = std::make_unique<sealed::SealedTransport>(std::move(membership), lobby);
  transport->open();
  return transport;
}

}  // namespace outspan::window

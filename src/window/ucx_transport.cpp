// Windows, and the thread that drives UCX.
#include <atomic>
#include <map>
#include <mutex>
#include <random>
#include <thread>

#include "window/task_queue.hpp"
#include "window/ucx_peer.hpp"
#include "window/ucx_server.hpp"

namespace outspan::window {
namespace {

using Clock = std::chrono::steady_clock;

/// Waking a thread takes about as long, and a message seldom comes alone.
constexpr std::chrono::microseconds kPollingTime{50};

Bytes copy_of(const void* data, std::size_t size) {
  return {static_cast<const std::uint8_t*>(data), static_cast<const std::uint8_t*>(data) + size};
}

std::uint64_t random_word() {
  std::random_device source;
  return std::uniform_int_distribution<std::uint64_t>()(source);
}

/// It is registered once, for all peers and transfers.
class UcxWindow final : public Window {
public:
  UcxWindow(ucp_context_h context, Bytes worker_address, OpenWindows& windows, std::span<std::byte> memory)
      : context_(context), worker_address_(std::move(worker_address)), entry_(windows.expose(memory)) {
    const ucp_mem_map_params_t parameters{.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS |
                                                        UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                                                        UCP_MEM_MAP_PARAM_FIELD_FLAGS,
                                          .address = memory.data(),
                                          .length = memory.size(),
                                          .flags = UCP_MEM_MAP_NONBLOCK};
    check_ucx(ucx().ucp_mem_map(context_, &parameters, &registration_), "register memory");
  }
  ~UcxWindow() override {
    entry_.reset();
    ucx().ucp_mem_unmap(context_, registration_);
  }

  Bytes key() const override {
    void* packed = nullptr;
    std::size_t size = 0;
    check_ucx(ucx().ucp_rkey_pack(context_, registration_, &packed, &size), "make a key");
    const UcxKey key{WindowKey::of(entry_->key()), worker_address_, copy_of(packed, size)};
    ucx().ucp_rkey_buffer_release(packed);
    return wire::Encoder()(key).take();
  }

private:
  ucp_context_h context_;
  Bytes worker_address_;
  std::unique_ptr<Window> entry_;
  ucp_mem_h registration_ = nullptr;
};

class UcxTransport final : public Transport {
public:
  UcxTransport(const Interface& interface, Shortcut shortcut)
      : context_(open_ucx_context(interface)), shortcut_(shortcut) {
    open();
  }
  ~UcxTransport() override { close(); }

  std::unique_ptr<Window> expose(std::span<std::byte> memory) override {
    return std::make_unique<UcxWindow>(context_.get(), address_, windows_, memory);
  }

  /// UCX cannot shut one peer out. So every connection goes, and the address.
  void renew() override {
    close();
    tasks().take();  // Only losses can be left, and `open` repeats those.
    open();
  }

  void lose(WorkerId id) override {
    // A process that dies while it writes to another's queue in shared memory blocks that queue for all.
    tasks().post([this, id] { peer(id).lose(), most_patience_ = std::chrono::seconds(1); });
    const std::scoped_lock lock(mutex_);
    lost_.push_back(id);
  }

private:
  void open() {
    const ucp_worker_params_t parameters{.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                         .thread_mode = UCS_THREAD_MODE_SERIALIZED};
    ucp_worker_h worker = nullptr;
    check_ucx(ucx().ucp_worker_create(context_.get(), &parameters, &worker), "open its transports");
    worker_.reset(worker);
    messenger_.emplace(worker, std::bind_front(&UcxTransport::receive, this));
    server_.emplace(windows_, Neighbour::self(stamp_));
    check_ucx(ucx().ucp_worker_get_efd(worker, &events_), "wait for events");
    ucp_address_t* address = nullptr;
    std::size_t size = 0;
    check_ucx(ucx().ucp_worker_get_address(worker, &address, &size), "find its address");
    address_ = copy_of(address, size);
    ucx().ucp_worker_release_address(worker, address);
    for (const auto id : lost_) peer(id).lose();
    most_patience_ = std::chrono::milliseconds::max();
    is_stopping_ = false;
    thread_ = std::thread([this] { serve(); });
  }

  void close() {
    is_stopping_ = true;
    tasks().wake();
    if (thread_.joinable()) thread_.join();
    peers_.clear();
    worker_.reset();
  }

  UcxPeer& peer(WorkerId id) {
    return peers_.try_emplace(id, id, worker_.get(), *messenger_, Neighbour::self(stamp_), shortcut_)
        .first->second;
  }
  Pipeline& pipeline(WorkerId id) override { return peer(id).pipeline(); }

  void receive(const Envelope& envelope, MessageView message, ucp_ep_h sender) {
    if (is_stopping_) return;  // Closing an endpoint makes progress too.
    if (!envelope.is_reply) return server_->answer(envelope, message, sender, *messenger_);
    if (const auto asked = peers_.find(envelope.asked); asked != peers_.end())
      asked->second.take_reply(envelope, message);
  }

  void serve() {
    auto last_move = Clock::now();
    while (!is_stopping_) {
      for (const auto& task : tasks().take()) task();
      bool has_moved = ucx().ucp_worker_progress(worker_.get()) != 0, is_busy = messenger_->is_sending();
      for (auto& [id, peer] : peers_) {
        has_moved |= peer.advance(most_patience_);
        is_busy |= peer.pipeline().is_busy();
      }
      if (has_moved) {
        last_move = Clock::now();
      } else if (Clock::now() - last_move < kPollingTime) {
        std::this_thread::yield();  // The peer may be waiting for this core.
      } else {
        sleep(is_busy);
      }
    }
  }

  /// Not every transport signals that it has room again, so a busy thread only naps.
  void sleep(bool is_busy) {
    if (ucx().ucp_worker_arm(worker_.get()) != UCS_OK) return std::this_thread::yield();
    std::array<pollfd, 2> wanted{{{events_, POLLIN, 0}, tasks().interest()}};
    poll(wanted.data(), wanted.size(), is_busy ? 1 : 100);
    if (wanted[1].revents != 0) tasks().acknowledge();
  }

  UcxContext context_;
  Shortcut shortcut_;
  const std::uint64_t stamp_ = random_word();
  OpenWindows windows_;
  std::optional<UcxServer> server_;
  std::optional<UcxMessenger> messenger_;
  std::unique_ptr<ucp_worker, void (*)(ucp_worker_h)> worker_{nullptr, ucx().ucp_worker_destroy};
  int events_ = -1;
  Bytes address_;
  std::map<WorkerId, UcxPeer> peers_;
  std::chrono::milliseconds most_patience_{};
  std::vector<WorkerId> lost_;
  std::mutex mutex_;
  std::atomic<bool> is_stopping_ = false;
  std::thread thread_;
};

}  // namespace

std::unique_ptr<Transport> open_ucx(const Interface& interface, Shortcut shortcut) {
  return std::make_unique<UcxTransport>(interface, shortcut);
}

}  // namespace outspan::window

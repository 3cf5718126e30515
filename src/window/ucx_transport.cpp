// Windows, and the thread that drives UCX.
#include <poll.h>

#include <atomic>
#include <map>
#include <mutex>
#include <thread>

#include "window/ucx_peer.hpp"

namespace outspan::window {
namespace {

Bytes copy_of(const void* data, std::size_t size) {
  return {static_cast<const std::uint8_t*>(data), static_cast<const std::uint8_t*>(data) + size};
}

class UcxWindow final : public Window {
public:
  UcxWindow(ucp_context_h context, Bytes worker_address, std::span<std::byte> memory)
      : context_(context),
        key_{reinterpret_cast<std::uintptr_t>(memory.data()), memory.size(), std::move(worker_address)} {
    const ucp_mem_map_params_t parameters{.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS |
                                                        UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                                                        UCP_MEM_MAP_PARAM_FIELD_FLAGS,
                                          .address = memory.data(),
                                          .length = memory.size(),
                                          .flags = UCP_MEM_MAP_NONBLOCK};
    check_ucx(ucx().ucp_mem_map(context_, &parameters, &registration_), "register memory");
  }
  ~UcxWindow() override { ucx().ucp_mem_unmap(context_, registration_); }

  Bytes key() const override {
    void* packed = nullptr;
    std::size_t size = 0;
    check_ucx(ucx().ucp_rkey_pack(context_, registration_, &packed, &size), "make a key");
    auto key = key_;
    key.access_key = copy_of(packed, size);
    ucx().ucp_rkey_buffer_release(packed);
    return key.packed();
  }

private:
  ucp_context_h context_;
  UcxKey key_;
  ucp_mem_h registration_ = nullptr;
};

class UcxTransport final : public Transport {
public:
  explicit UcxTransport(const Interface& interface) : context_(open_ucx_context(interface)) { open(); }
  ~UcxTransport() override { close(); }

  std::unique_ptr<Window> expose(std::span<std::byte> memory) override {
    return std::make_unique<UcxWindow>(context_.get(), address_, memory);
  }

  void start(Transfer transfer, Completion completion) override {
    post([this, transfer = std::move(transfer), completion = std::move(completion)] {
      peer(transfer.peer).start(transfer, completion);
    });
  }

  /// UCX cannot shut one peer out, and over TCP it checks no key. So every connection goes, and the address.
  void renew() override {
    close();
    take_tasks();  // Only losses can be left, and `open` repeats those.
    open();
  }

  void lose(WorkerId id) override {
    // A process that dies while it writes to another's queue in shared memory blocks that queue for all.
    post([this, id] { peer(id).lose(), most_patience_ = std::chrono::seconds(1); });
    const std::scoped_lock lock(mutex_);
    lost_.push_back(id);
  }

private:
  using Tasks = std::vector<std::function<void()>>;

  void open() {
    const ucp_worker_params_t parameters{.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                         .thread_mode = UCS_THREAD_MODE_SERIALIZED};
    ucp_worker_h worker = nullptr;
    check_ucx(ucx().ucp_worker_create(context_.get(), &parameters, &worker), "open its transports");
    worker_.reset(worker);
    messenger_.serve(worker);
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
    doorbell_.ring();
    if (thread_.joinable()) thread_.join();
    peers_.clear();
    worker_.reset();
  }

  UcxPeer& peer(WorkerId id) { return peers_.try_emplace(id, worker_.get(), messenger_).first->second; }

  void post(std::function<void()> task) {
    const std::scoped_lock lock(mutex_);
    tasks_.push_back(std::move(task));
    doorbell_.ring();
  }

  Tasks take_tasks() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(tasks_, {});
  }

  /// Also answers other processes, where the hardware does not.
  void serve() {
    while (!is_stopping_) {
      for (const auto& task : take_tasks()) task();
      bool has_moved = ucx().ucp_worker_progress(worker_.get()) != 0, is_busy = false;
      for (auto& [id, peer] : peers_) {
        has_moved |= peer.advance(most_patience_);
        is_busy |= peer.is_busy();
      }
      if (!has_moved) sleep(is_busy);
    }
  }

  /// Not every transport signals that it has room again, so a busy thread only naps.
  void sleep(bool is_busy) {
    if (ucx().ucp_worker_arm(worker_.get()) != UCS_OK) return std::this_thread::yield();
    std::array<pollfd, 2> wanted{{{events_, POLLIN, 0}, {doorbell_.descriptor(), POLLIN, 0}}};
    poll(wanted.data(), wanted.size(), is_busy ? 1 : 100);
    if (wanted[1].revents != 0) doorbell_.reset();
  }

  UcxContext context_;
  UcxMessenger messenger_;
  std::unique_ptr<ucp_worker, void (*)(ucp_worker_h)> worker_{nullptr, ucx().ucp_worker_destroy};
  int events_ = -1;
  Bytes address_;
  std::map<WorkerId, UcxPeer> peers_;
  std::chrono::milliseconds most_patience_{};
  std::vector<WorkerId> lost_;
  std::mutex mutex_;
  Tasks tasks_;
  Doorbell doorbell_;
  std::atomic<bool> is_stopping_ = false;
  std::thread thread_;
};

}  // namespace

std::unique_ptr<Transport> open_ucx(const Interface& interface) {
  return std::make_unique<UcxTransport>(interface);
}

}  // namespace outspan::window

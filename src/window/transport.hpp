#pragma once
#include <future>
#include <memory>
#include <optional>

#include "window/transfer.hpp"

namespace outspan::window {

class Pipeline;
class SmallPuts;
class TaskQueue;

/// A transfer that is under way.
class [[nodiscard]] Request {
public:
  explicit Request(std::shared_future<std::optional<Failure>> outcome) : outcome_(std::move(outcome)) {}

  bool has_ended() const { return outcome_.wait_for(std::chrono::seconds(0)) == std::future_status::ready; }
  /// Waits for it, and throws its failure.
  void wait() const {
    if (const auto& failure = outcome_.get()) throw Error(*failure);
  }

private:
  std::shared_future<std::optional<Failure>> outcome_;
};

/// One-sided transfers, in which the target's own threads take no part. Safe to use from any thread, but a
/// completion must not call what waits.
///
/// Transfers that are under way together may land in any order. One that reaches outside its window fails
/// before any byte moves, and nothing lands in local memory after one has failed.
class Transport {
public:
  Transport(const Transport&) = delete;
  Transport& operator=(const Transport&) = delete;
  /// Drops unfinished transfers. All windows must have gone.
  virtual ~Transport();

  /// The memory must stay mapped while a peer is getting from it, even if the window has closed.
  virtual std::unique_ptr<Window> expose(std::span<std::byte> memory) = 0;

  /// `completion` is called once, from the transport's thread, when the bytes have arrived or never will.
  void start(Transfer transfer, Completion completion);
  Request start(Transfer transfer);

  /// Waits for the bytes. Throws the failure.
  void get(const RemoteWindow& window, std::uint64_t offset, std::span<std::byte> into);
  /// Returns when `bytes` may change. A small put is only gathered by then: it lands before any later
  /// transfer with that peer, and a failure on its way is thrown by `flush`.
  void put(const RemoteWindow& window, std::uint64_t offset, std::span<const std::byte> bytes);
  /// Waits until all earlier transfers with the peer have ended.
  void flush(WorkerId peer);

  /// Fails all transfers with this peer, present and future. Until `renew`, others may fail for its sake.
  virtual void lose(WorkerId peer) = 0;
  /// Afterwards nothing that a lost peer has sent, or will send, reaches this process's memory. Call it in
  /// all other processes, when no transfer is under way and no window is open. Throws WorkerError.
  virtual void renew() {}

protected:
  Transport();

  /// The transport's thread runs these, and then has each pipeline send and conclude.
  TaskQueue& tasks() const { return *tasks_; }
  /// Called from that thread.
  virtual Pipeline& pipeline(WorkerId peer) = 0;

private:
  std::unique_ptr<TaskQueue> tasks_;
  std::unique_ptr<SmallPuts> small_puts_;
};

/// The network interface to listen on, where empty means any. With none, only this machine is reached, and
/// no port is opened.
using Interface = std::optional<std::string>;

/// How long runs travel over UCX.
enum class Shortcut : std::uint8_t {
  Best,  ///< By one copy on this machine, as messages over TCP, and otherwise by UCX's put and get.
  Rma,   ///< Always by UCX's put and get, so that they can be tested where no network offers them.
};

/// Loads UCX on first use; OUTSPAN_UCX names its file. Both throw WorkerError.
std::unique_ptr<Transport> open_ucx(const Interface& interface, Shortcut shortcut = Shortcut::Best);
/// Its version, its file, and the transports that it can use here.
std::string describe_ucx();

}  // namespace outspan::window

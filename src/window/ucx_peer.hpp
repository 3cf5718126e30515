#pragma once
#include <deque>
#include <list>

#include "window/stall_clock.hpp"
#include "window/ucx_messenger.hpp"

namespace outspan::window {

/// What a window's key holds.
struct UcxKey {
  std::uint64_t start = 0, bytes = 0;  ///< Of the window, in its own process.
  Bytes worker_address, access_key;

  Bytes packed() const;
  static UcxKey unpack(const Bytes& packed);
};

/// The transfers with one other process. Only the thread that owns `worker` may use it.
class UcxPeer {
public:
  UcxPeer(ucp_worker_h worker, UcxMessenger& messenger) : worker_(worker), messenger_(messenger) {}
  UcxPeer(const UcxPeer&) = delete;
  UcxPeer& operator=(const UcxPeer&) = delete;
  ~UcxPeer() { disconnect(); }

  void start(Transfer transfer, Completion completion);
  /// Collects finished operations and issues new ones. Returns whether anything happened. No transfer has
  /// more patience than is given here.
  bool advance(std::chrono::milliseconds most_patience);
  void lose() { fault_ = UCS_ERR_CONNECTION_RESET; }
  bool is_busy() const { return !jobs_.empty(); }

private:
  struct Job {
    Transfer transfer;  // with the ranges that are left
    Completion completion;
    std::uint64_t remote_start = 0;
    ucp_rkey_h access = nullptr;
    std::deque<void*> requests;
    std::deque<UcxMessenger::Ticket> tickets;
    bool needs_flush = false;
  };

  void connect(const Bytes& address);
  void disconnect();
  void prepare(Job& job);
  bool advance(Job& job);
  bool advance_by_messages(Job& job);
  ucs_status_ptr_t issue(Job& job);
  void watch_for_stall(bool has_moved, std::chrono::milliseconds most_patience);

  ucp_worker_h worker_;
  UcxMessenger& messenger_;
  ucp_ep_h endpoint_ = nullptr;
  bool uses_messages_ = false;
  ucs_status_t fault_ = UCS_OK;
  std::string stall_reason_;  // If that is the fault.
  std::list<Job> jobs_;
  StallClock stall_;
};

}  // namespace outspan::window

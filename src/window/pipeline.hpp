#pragma once
#include <deque>
#include <map>

#include "window/link.hpp"
#include "window/stall_clock.hpp"

namespace outspan::window {

/// The transfers that this process makes with one other. It cuts them into chunks, and keeps a bounded number
/// of those in flight. Only the transport's thread may use it, and only `conclude` calls completions.
class Pipeline {
public:
  /// The most that a link's shortcut moves at once.
  static constexpr std::uint64_t kShortcutBytes = 4 << 20;

  explicit Pipeline(Link& link) : link_(link) {}

  void start(Transfer transfer, Completion completion);
  /// Sends a put that is packed already. Nothing that starts later overtakes it.
  void start(RemoteWindow window, Message put, Completion completion);
  /// Completes after all that has been started so far.
  void after_all(Completion completion);

  /// Sends what the link has room for, and returns whether there was any. Throws what the link does.
  bool send();
  /// Throws DamagedMessage, and has then changed nothing.
  void take_answer(Ticket ticket, MessageView message);
  /// For a chunk that has taken the shortcut.
  void take_answer(Ticket ticket, Answer answer);
  /// Completes what has ended, and notices a stall. Call it several times a second while it is busy. No
  /// transfer has more patience than is given here.
  void conclude(std::chrono::milliseconds most_patience = std::chrono::milliseconds::max());
  /// Disconnects, and fails all transfers, present and future. `reason` is a clause.
  void fail(const std::string& reason);

  bool is_busy() const { return !jobs_.empty(); }
  bool has_failed() const { return fault_.has_value(); }

private:
  using Serial = std::uint64_t;
  struct Job {
    Serial serial = 0;
    Transfer transfer;
    Completion completion;
    std::optional<Message> packed;
    std::uint64_t window = 0;
    Layout::Cursor in_window, in_local;  // what has not been sent
    std::size_t unanswered = 0;
    std::optional<Failure> failure;

    bool is_put() const { return transfer.direction == Transfer::Direction::Put; }
  };
  struct Chunk {
    Job* job = nullptr;
    Layout::Cursor in_local;
    std::uint64_t awaited_bytes = 0;  // in its answer
  };

  Job& add(Transfer transfer, Completion completion);
  void admit(Job& job);
  void send_chunk(Job& job);
  static Message cut_message(Job& job, Chunk& chunk);
  void end_with_fault(Job& job);

  Link& link_;
  std::map<Serial, Job> jobs_;
  std::deque<Job*> unsent_;  // in the order of their turns
  std::map<Ticket, Chunk> in_flight_;
  std::vector<Job*> ended_;
  std::deque<std::pair<Serial, Completion>> waiting_;  // each for the jobs before that serial
  std::optional<Ticket> barrier_;                      // Nothing is sent until it is answered.
  Serial next_serial_ = 0;
  Ticket next_ticket_ = 0;
  std::optional<std::string> fault_;
  StallClock stall_;
};

}  // namespace outspan::window

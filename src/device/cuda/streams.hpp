#pragma once
#include <array>
#include <condition_variable>
#include <deque>
#include <list>
#include <thread>

#include "base/event.hpp"
#include "device/cuda/gpu.hpp"

namespace outspan::cuda {

/// Each has streams of its own, so that they all work at once.
enum class Engine : std::uint8_t { Upload, Download, Peer, Compute };

/// Some driver calls on one stream.
struct Operation {
  Engine engine = Engine::Compute;
  std::function<void(CUstream)> issue;
  /// Of any GPU; all have been issued. The GPU itself waits for them.
  std::vector<std::shared_ptr<Operation>> after;

  Event issued, finished;
  // Streams sets these.
  std::shared_ptr<CUevent_st> event;
  std::atomic<bool> is_finished = false;
};
using OperationPtr = std::shared_ptr<Operation>;

/// Puts operations on a GPU's streams, and hears when they finish. Safe to use from any thread.
///
/// A stream runs in order, so an operation could be held up by one that it does not depend on, and by a
/// kernel that never ends. It is therefore put only behind one of its own prerequisites, on an idle stream,
/// or, for a copy that has nothing left to wait for, behind others of that kind. Until then it waits here.
class Streams {
public:
  /// Bounds the operations of one engine that have been issued and have not finished.
  static constexpr std::size_t kMostStreams = 8, kDeepest = 64;

  explicit Streams(Gpu& gpu) : gpu_(gpu), issuer_([this] { issue_all(); }) {}
  Streams(const Streams&) = delete;
  Streams& operator=(const Streams&) = delete;
  /// Waits for what has been issued.
  ~Streams();

  void submit(OperationPtr operation);

private:
  struct Lane {
    CUstream stream = nullptr;  // made on first use, with its watcher
    std::deque<OperationPtr> running;
    std::condition_variable has_work;
    std::thread watcher;
  };
  struct Queue {
    std::list<OperationPtr> waiting;
    std::array<Lane, kMostStreams> lanes;
  };
  struct SpareEvents {
    std::mutex mutex;
    std::vector<CUevent> events;
  };

  static Lane* lane_for(Queue& queue, const Operation& operation);
  std::pair<OperationPtr, Lane*> take_next();
  void issue_all();
  void issue(const OperationPtr& operation, Lane& lane);
  std::shared_ptr<CUevent_st> borrow_event();
  void watch(Lane& lane);

  Gpu& gpu_;
  std::shared_ptr<SpareEvents> spare_ = std::make_shared<SpareEvents>();
  std::mutex mutex_;
  std::condition_variable changed_;
  std::array<Queue, 4> queues_;  // by engine
  bool is_stopping_ = false;
  std::thread issuer_;
};

}  // namespace outspan::cuda

#include "device/cuda/streams.hpp"

#include <algorithm>
#include <span>

namespace outspan::cuda {
namespace {

/// One for the copies that are ready, and the rest for those that wait on the GPU.
constexpr std::size_t kCopyStreams = 4;
/// How far the search for an operation that can be issued goes.
constexpr int kLookAhead = 256;
/// An operation of another GPU tells nobody here that it has finished.
constexpr std::chrono::milliseconds kRecheck{1};

}  // namespace

Streams::~Streams() {
  {
    const std::scoped_lock lock(mutex_);
    is_stopping_ = true;
  }
  changed_.notify_one();
  issuer_.join();
  for (auto& queue : queues_) {
    for (auto& lane : queue.lanes) {
      lane.has_work.notify_one();
      if (lane.watcher.joinable()) lane.watcher.join();
    }
  }
}

void Streams::submit(OperationPtr operation) {
  const std::scoped_lock lock(mutex_);
  queues_.at(raw(operation->engine)).waiting.push_back(std::move(operation));
  changed_.notify_one();
}

Streams::Lane* Streams::lane_for(Queue& queue, const Operation& operation) {
  std::span<Lane> lanes(queue.lanes);
  const auto unless_full = [](Lane& lane) { return lane.running.size() < kDeepest ? &lane : nullptr; };
  if (operation.engine != Engine::Compute) {
    if (std::ranges::all_of(operation.after, [](const auto& earlier) { return earlier->is_finished.load(); }))
      return unless_full(lanes.front());
    lanes = lanes.subspan(1, kCopyStreams - 1);
  }
  for (auto& lane : lanes) {
    if (!lane.running.empty() && std::ranges::count(operation.after, lane.running.back()) > 0)
      return unless_full(lane);
  }
  const auto idle = std::ranges::find_if(lanes, [](const Lane& lane) { return lane.running.empty(); });
  return idle == lanes.end() ? nullptr : &*idle;
}

/// Nothing when it is time to stop.
std::pair<OperationPtr, Streams::Lane*> Streams::take_next() {
  for (std::unique_lock lock(mutex_); !is_stopping_;) {
    for (auto& queue : queues_) {
      auto candidate = queue.waiting.begin();
      for (int tried = 0; tried < kLookAhead && candidate != queue.waiting.end(); ++tried, ++candidate) {
        auto* lane = lane_for(queue, **candidate);
        if (lane == nullptr) continue;
        auto operation = std::move(*candidate);
        queue.waiting.erase(candidate);
        return {std::move(operation), lane};
      }
    }
    if (std::ranges::all_of(queues_, [](const Queue& queue) { return queue.waiting.empty(); })) {
      changed_.wait(lock);
    } else {
      changed_.wait_for(lock, kRecheck);
    }
  }
  return {};
}

void Streams::issue_all() {
  gpu_.attempt([this] {
    for (auto next = take_next(); next.first; next = take_next())
      issue(std::exchange(next.first, {}), *next.second);
  });
}

void Streams::issue(const OperationPtr& operation, Lane& lane) {
  if (lane.stream == nullptr) {
    check(driver().cuStreamCreate(&lane.stream, CU_STREAM_NON_BLOCKING), "make a stream");
    lane.watcher = std::thread([this, &lane] { gpu_.attempt([&] { watch(lane); }); });
  }
  for (const auto& earlier : std::exchange(operation->after, {})) {
    if (!earlier->is_finished)
      check(driver().cuStreamWaitEvent(lane.stream, earlier->event.get(), CU_EVENT_WAIT_DEFAULT),
            "order its work");
  }
  std::exchange(operation->issue, {})(lane.stream);
  operation->event = borrow_event();
  check(driver().cuEventRecord(operation->event.get(), lane.stream), "order its work");
  {
    const std::scoped_lock lock(mutex_);
    lane.running.push_back(operation);
  }
  lane.has_work.notify_one();
  operation->issued.signal();
}

/// A stream that waits for an event waits for what it held then, so it may be recorded again at any time.
std::shared_ptr<CUevent_st> Streams::borrow_event() {
  CUevent event = nullptr;
  if (const std::scoped_lock lock(spare_->mutex); !spare_->events.empty()) {
    event = spare_->events.back();
    spare_->events.pop_back();
  }
  if (event == nullptr)
    check(driver().cuEventCreate(&event, CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING), "make an event");
  return {event, [spare = spare_](CUevent used) {
            const std::scoped_lock lock(spare->mutex);
            spare->events.push_back(used);
          }};
}

void Streams::watch(Lane& lane) {
  while (true) {
    std::unique_lock lock(mutex_);
    lane.has_work.wait(lock, [&] { return is_stopping_ || !lane.running.empty(); });
    if (lane.running.empty()) return;
    const auto operation = lane.running.front();
    lock.unlock();
    check(driver().cuEventSynchronize(operation->event.get()), "finish its work");
    operation->is_finished = true;
    operation->finished.signal();
    lock.lock();
    lane.running.pop_front();
    changed_.notify_one();
  }
}

}  // namespace outspan::cuda

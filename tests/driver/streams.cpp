// Streams, events, and the order of work.
#include "driver/streams.hpp"

#include <algorithm>
#include <list>
#include <random>
#include <thread>

#include "base/posix.hpp"

using namespace stand_in;

namespace {

struct Job;
using Jobs = std::vector<std::shared_ptr<Job>>;

struct Job {
  CUcontext gpu = nullptr;
  std::string kind;
  Work work;
  Jobs after;
  bool is_done = false;
};

bool all_done(const Jobs& jobs) {
  return std::ranges::all_of(jobs, [](const auto& job) { return job->is_done; });
}

}  // namespace

struct CUstream_st {
  CUcontext gpu = nullptr;
  std::size_t number = 0;
  Jobs last, awaited;  ///< What its next job follows: in this stream, and by events.
};

struct CUevent_st {
  CUcontext gpu = nullptr;
  Jobs captured;
};

namespace {

using Clock = std::chrono::steady_clock;

/// Work waits until the caller has been quiet this long, so that all that could overtake it has been queued.
constexpr std::chrono::microseconds kQuiet{300};

class Scheduler {
public:
  Scheduler() {
    std::thread([this] { run(); }).detach();
  }

  void add(std::shared_ptr<Job> job) {
    waiting_.push_back(job);
    unfinished.push_back(std::move(job));
    last_arrival_ = Clock::now();
    machine().changed.notify_all();
  }

  std::list<std::shared_ptr<Job>> unfinished;

private:
  [[noreturn]] void run() {
    for (Lock lock(machine().mutex);;) {
      std::vector<decltype(waiting_)::iterator> ready;
      for (auto job = waiting_.begin(); job != waiting_.end(); ++job) {
        if (all_done((*job)->after)) ready.push_back(job);
      }
      if (ready.empty()) {
        machine().changed.wait(lock);
      } else if (const auto due = last_arrival_ + kQuiet; Clock::now() < due) {
        lock.unlock();
        std::this_thread::sleep_until(due);
        lock.lock();
      } else {
        const auto chosen = random_() % 4 == 0 ? ready[random_() % ready.size()] : ready.back();
        const auto job = std::move(*chosen);
        waiting_.erase(chosen);
        start(job, lock);
      }
    }
  }

  void start(const std::shared_ptr<Job>& job, Lock& lock) {
    job->after.clear();
    const bool has_faulted = job->gpu->sticky_error != CUDA_SUCCESS;
    const auto finish = [this, job](CUresult status) {
      const Lock finishing(machine().mutex);
      if (job->gpu->sticky_error == CUDA_SUCCESS) job->gpu->sticky_error = status;
      job->is_done = true;
      unfinished.remove(job);
      machine().changed.notify_all();
    };
    lock.unlock();
    has_faulted ? finish(CUDA_SUCCESS) : std::exchange(job->work, {})(finish);
    lock.lock();
  }

  std::list<std::shared_ptr<Job>> waiting_;
  Clock::time_point last_arrival_;
  std::mt19937 random_{1};  // NOLINT(cert-msc51-cpp)
};

Scheduler& scheduler() {
  static auto* instance = new Scheduler;
  return *instance;
}

std::deque<CUstream_st>& streams() {
  static auto* all = new std::deque<CUstream_st>;
  return *all;
}

/// Only streams that ignore the default one are modelled, so it is a stream like the others.
CUstream_st& resolve(CUctx_st& gpu, CUstream stream) {
  if (stream != nullptr) {
    require(stream->gpu == &gpu, CUDA_ERROR_INVALID_HANDLE);
    return *stream;
  }
  const auto found =
      std::ranges::find_if(streams(), [&](const auto& one) { return one.gpu == &gpu && one.number == 0; });
  return found != streams().end() ? *found : streams().emplace_back(CUstream_st{&gpu});
}

Jobs capture(const CUstream_st& stream) {
  auto jobs = stream.last;
  jobs.insert(jobs.end(), stream.awaited.begin(), stream.awaited.end());
  return jobs;
}

void await(CUctx_st& gpu, const Jobs& jobs, Lock& lock) {
  machine().changed.wait(lock, [&] { return gpu.sticky_error != CUDA_SUCCESS || all_done(jobs); });
  require(gpu.sticky_error == CUDA_SUCCESS, gpu.sticky_error);
}

}  // namespace

namespace stand_in {

void submit(CUctx_st& gpu, CUstream stream, std::string_view kind, std::string_view details, Work work) {
  static const auto dropped = outspan::environment_variable("STAND_IN_DROPS");
  auto& queue = resolve(gpu, stream);
  const auto job = std::make_shared<Job>(Job{&gpu, std::string(kind), std::move(work), queue.last});
  for (const auto& earlier : std::exchange(queue.awaited, {})) {
    const auto edge = fmt::format("{}>{}", earlier->kind, kind);
    log("wait " + edge);
    if (edge != dropped) job->after.push_back(earlier);
  }
  log(fmt::format("{} gpu={} stream={} {}", kind, gpu.index, queue.number, details));
  queue.last = {job};
  scheduler().add(job);
}

void drain(CUctx_st& gpu, Lock& lock) {
  Jobs own;
  std::ranges::copy_if(scheduler().unfinished, std::back_inserter(own),
                       [&](const auto& job) { return job->gpu == &gpu; });
  await(gpu, own, lock);
}

}  // namespace stand_in

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  return in_context([&](CUctx_st& gpu, Lock&) {
    if (flags != CU_STREAM_NON_BLOCKING) violation("a stream would wait for the default stream");
    *stream = &streams().emplace_back(CUstream_st{&gpu, streams().size() + 1});
  });
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  return in_context([&](CUctx_st& gpu, Lock&) {
    require(flags == CU_EVENT_WAIT_DEFAULT);
    require(event != nullptr, CUDA_ERROR_INVALID_HANDLE);
    auto& awaited = resolve(gpu, stream).awaited;
    awaited.insert(awaited.end(), event->captured.begin(), event->captured.end());
  });
}

CUresult cuStreamSynchronize(CUstream stream) {
  return in_context([&](CUctx_st& gpu, Lock& lock) { await(gpu, capture(resolve(gpu, stream)), lock); });
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  return in_context([&](CUctx_st& gpu, Lock&) {
    require((flags & ~(CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING)) == 0);
    *event = new CUevent_st{&gpu};
  });
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  return in_context([&](CUctx_st& gpu, Lock&) {
    require(event->gpu == &gpu, CUDA_ERROR_INVALID_HANDLE);
    event->captured = capture(resolve(gpu, stream));
  });
}

CUresult cuEventSynchronize(CUevent event) {
  return in_context([&](CUctx_st&, Lock& lock) { await(*event->gpu, Jobs(event->captured), lock); });
}

#pragma once
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <list>
#include <mutex>
#include <thread>
#include <vector>

namespace outspan {

/// Runs jobs made of numbered chunks. Threads spread over the waiting jobs, so a short job does not
/// wait for a long one to end. The chunks of one job start in ascending order.
class ThreadPool {
public:
  explicit ThreadPool(unsigned threads);
  /// Finishes the chunks that have started and drops the rest.
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  /// Calls `work` for each chunk in [0, chunks), then `finish` once. Neither may throw. `chunks` > 0.
  void submit(std::uint64_t chunks, std::function<void(std::uint64_t)> work, std::function<void()> finish);
  void submit(std::function<void()> task);

  unsigned size() const { return static_cast<unsigned>(threads_.size()); }

private:
  struct Job {
    std::uint64_t chunks = 0, started = 0, running = 0;
    std::function<void(std::uint64_t)> work;
    std::function<void()> finish;
  };
  void serve();
  void stop();

  std::mutex mutex_;
  std::condition_variable has_work_;
  std::list<std::shared_ptr<Job>> jobs_;  // those with chunks left to start
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace outspan

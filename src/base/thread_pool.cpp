#include "base/thread_pool.hpp"

namespace outspan {

ThreadPool::ThreadPool(unsigned threads) {
  try {
    for (unsigned i = 0; i < threads; ++i) threads_.emplace_back([this] { serve(); });
  } catch (...) {
    stop();
    throw;
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  has_work_.notify_all();
  for (auto& thread : threads_) thread.join();
}

void ThreadPool::submit(std::uint64_t chunks, std::function<void(std::uint64_t)> work,
                        std::function<void()> finish) {
  auto job =
      std::make_shared<Job>(Job{.chunks = chunks, .work = std::move(work), .finish = std::move(finish)});
  {
    const std::lock_guard lock(mutex_);
    jobs_.push_back(std::move(job));
  }
  chunks == 1 ? has_work_.notify_one() : has_work_.notify_all();
}

void ThreadPool::submit(std::function<void()> task) {
  submit(1, [](std::uint64_t) {}, std::move(task));
}

void ThreadPool::serve() {
  std::unique_lock lock(mutex_);
  while (true) {
    has_work_.wait(lock, [this] { return stopping_ || !jobs_.empty(); });
    if (stopping_) return;
    auto job = jobs_.front();
    const auto chunk = job->started++;
    ++job->running;
    // Taking turns is what lets independent jobs overlap.
    if (job->started < job->chunks) {
      jobs_.splice(jobs_.end(), jobs_, jobs_.begin());
    } else {
      jobs_.pop_front();
    }
    lock.unlock();
    job->work(chunk);
    lock.lock();
    if (--job->running == 0 && job->started == job->chunks) {
      lock.unlock();
      job->finish();
      job.reset();
      lock.lock();
    }
  }
}

}  // namespace outspan

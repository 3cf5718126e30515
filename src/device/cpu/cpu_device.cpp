// The plug-in's entry point, and its queues.
#include <fmt/format.h>

#include <cstring>

#include "base/pages.hpp"
#include "base/thread_pool.hpp"
#include "device/cpu/piece_run.hpp"

namespace outspan::cpu {
namespace {

using device::Device;

constexpr std::uint64_t kCopyChunk = 1 << 20;

class CpuDevice final : public Device {
public:
  explicit CpuDevice(unsigned threads) : threads_(threads) {}

  std::string name() const override {
    return fmt::format("CPU ({}, {} thread{})", processor_name(), threads_.size(),
                       threads_.size() == 1 ? "" : "s");
  }

  std::byte* reserve_pool(std::uint64_t bytes) override {
    pool_ = Pages::anonymous(bytes);
    return pool_.data();
  }

  void add_kernel(KernelId id, ptx::Image image) override {
    auto kernel = std::make_shared<Kernel>(std::move(image));
    const std::scoped_lock lock(mutex_);
    kernels_[id] = std::move(kernel);
  }

  void forget_kernel(KernelId id) override {
    const std::scoped_lock lock(mutex_);
    kernels_.erase(id);
  }

  EventPtr enqueue(device::Command command, const std::vector<EventPtr>& after,
                   Completion completion) override {
    auto done = std::make_shared<Event>();
    Completion finish = [done, completion = std::move(completion)](std::optional<Failure> failure) {
      completion(std::move(failure));
      done->signal();
    };
    after_all(after,
              std::visit([&](auto& order) { return starter(std::move(order), std::move(finish)); }, command));
    return done;
  }

private:
  using Start = std::function<void()>;

  Start in_chunks(std::uint64_t bytes, std::function<void(std::uint64_t, std::uint64_t)> work,
                  Completion finish) {
    return [this, bytes, work = std::move(work), finish = std::move(finish)] {
      threads_.submit(
          std::max<std::uint64_t>(divide_up(bytes, kCopyChunk), 1),
          [bytes, work](std::uint64_t chunk) {
            work(chunk * kCopyChunk, std::min(kCopyChunk, bytes - chunk * kCopyChunk));
          },
          [finish] { finish({}); });
    };
  }

  Start starter(device::Copy copy, Completion finish) {
    return in_chunks(
        copy.bytes, [copy](auto at, auto bytes) { std::memcpy(copy.to + at, copy.from + at, bytes); },
        std::move(finish));
  }

  Start starter(device::Clear clear, Completion finish) {
    return in_chunks(
        clear.bytes, [clear](auto at, auto bytes) { std::memset(clear.address + at, clear.value, bytes); },
        std::move(finish));
  }

  Start starter(device::Run order, Completion finish) {
    const std::scoped_lock lock(mutex_);
    const auto kernel = kernels_.at(order.launch.kernel);
    // Compiling may take a while, so it too is done by the pool.
    auto prepare = [this, kernel, order = std::move(order), finish = std::move(finish)]() mutable {
      std::shared_ptr<PieceRun> run;
      try {
        run = std::make_shared<PieceRun>(kernel, std::move(order), threads_.size());
      } catch (...) {
        return finish(current_failure());
      }
      threads_.submit(
          run->chunks(), [run](std::uint64_t chunk) { run->run_chunk(chunk); },
          [run, finish] { finish(run->failure()); });
    };
    return [this, prepare = std::move(prepare)]() mutable { threads_.submit(std::move(prepare)); };
  }

  Pages pool_;
  std::mutex mutex_;
  std::map<KernelId, std::shared_ptr<Kernel>> kernels_;
  ThreadPool threads_;  // Last, so that it stops first.
};

}  // namespace
}  // namespace outspan::cpu

extern "C" [[gnu::visibility("default")]] outspan::device::Device* outspan_create_cpu_device(
    unsigned threads) {
  return new outspan::cpu::CpuDevice(threads);
}

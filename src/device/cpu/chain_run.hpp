#pragma once
#include "base/thread_pool.hpp"
#include "device/cpu/piece_run.hpp"

namespace outspan::cpu {

/// The runs of a chain. Each link is set up once, and brief ones follow one another on the same thread.
class ChainRun : public std::enable_shared_from_this<ChainRun> {
public:
  /// There is a kernel for each link.
  ChainRun(device::Chain chain, std::vector<std::shared_ptr<Kernel>> kernels, ThreadPool& threads,
           std::function<void(device::Chain::Failures)> completion)
      : chain_(std::move(chain)),
        kernels_(std::move(kernels)),
        threads_(threads),
        completion_(std::move(completion)) {}

  /// Call once, on one of the threads.
  void proceed();

private:
  /// Null, with the failure noted, if it cannot be compiled.
  PieceRun* next_run();
  void end_call(std::optional<Failure> failure);

  device::Chain chain_;
  std::vector<std::shared_ptr<Kernel>> kernels_;
  ThreadPool& threads_;
  std::function<void(device::Chain::Failures)> completion_;
  std::vector<std::unique_ptr<PieceRun>> runs_{kernels_.size()};
  std::uint32_t call_ = 0;
  const std::uint8_t* parameters_ = chain_.parameters.data();
  device::Chain::Failures failures_;
};

}  // namespace outspan::cpu

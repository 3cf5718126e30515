#pragma once
#include "device/cuda/kernel.hpp"
#include "device/cuda/print_logs.hpp"
#include "device/device.hpp"

namespace outspan::cuda {

/// One piece on its way through a GPU.
struct PieceRun {
  std::shared_ptr<Kernel> kernel;
  device::Run run;
  Code* code = nullptr;
  std::optional<std::size_t> fault_slot;
  PrintLog* log = nullptr;  ///< If the kernel prints.
  std::optional<Failure> failure;
};

/// Launches pieces, and reads what their guards have recorded.
class Launcher {
public:
  /// Call in the GPU's context. At most `most_running` pieces lie between `launch` and `conclude` at once.
  Launcher(Gpu& gpu, std::size_t most_running);

  /// One thread calls this, in the GPU's context. A launch that the driver refuses sets the piece's failure.
  void launch(PieceRun& piece, CUstream stream);
  /// Hands over what was printed, and sets the failure if a thread has stopped. Call from any thread, when
  /// the piece has finished.
  void conclude(PieceRun& piece);

private:
  std::uint64_t value_of(rewrite::Input input, PieceRun& piece);
  std::size_t slot_for(PieceRun& piece);
  void launch_rewritten(PieceRun& piece, CUstream stream);
  void launch_binary(PieceRun& piece, CUstream stream);
  void start(PieceRun& piece, CUstream stream, void** parameters, void** extra);

  Gpu& gpu_;
  CUdeviceptr claims_ = 0, records_on_device_ = 0;
  rewrite::FaultRecord* records_ = nullptr;
  std::uint64_t serial_ = 0;
  std::mutex mutex_;
  std::vector<std::size_t> free_slots_;
};

}  // namespace outspan::cuda

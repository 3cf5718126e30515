#pragma once
#include <deque>
#include <mutex>
#include <span>

#include "device/cuda/gpu.hpp"
#include "rewrite/rewrite.hpp"

namespace outspan::cuda {

/// Host memory in which one piece at a time records its calls of printf; see rewrite::PrintRecord.
class PrintLog {
public:
  PrintLog(std::span<char> records, CUdeviceptr start, CUdeviceptr cursor)
      : records_(records), start_(start), cursor_(cursor) {}

  CUdeviceptr start() const { return start_; }
  CUdeviceptr cursor() const { return cursor_; }

  /// Call ahead of a launch. After a piece that printed nothing, it costs nothing.
  void rewind(CUstream stream);
  /// Formats the records, and clears them. Call when the piece has finished.
  Printed take(const ptx::Program& model);

private:
  std::span<char> records_;
  CUdeviceptr start_, cursor_;
  bool is_rewound_ = false;
};

/// The few logs of one GPU. Safe to use from any thread.
class PrintLogs {
public:
  /// Makes them, unless they exist. One thread calls this, in the GPU's context; it waits for running
  /// kernels. Throws CapacityError, and DriverError if the GPU has failed.
  void provide(Gpu& gpu);

  /// Calls `use` as soon as a log is free.
  void borrow(std::function<void(PrintLog&)> use);
  void give_back(PrintLog& log);

private:
  std::deque<PrintLog> logs_;
  std::mutex mutex_;
  std::vector<PrintLog*> free_;
  std::deque<std::function<void(PrintLog&)>> waiting_;
};

}  // namespace outspan::cuda

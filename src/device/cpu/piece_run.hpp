#pragma once
#include <map>
#include <mutex>

#include "device/cpu/console.hpp"
#include "device/cpu/jit.hpp"

namespace outspan::cpu {

/// A kernel, and its machine code for each block size met so far. Safe to use from any thread.
class Kernel {
public:
  explicit Kernel(ptx::Image image);

  const ptx::Image& image() const { return image_; }
  const ptx::Program& program() const { return program_; }
  const MachineCode& code_for(const Launch& launch);

private:
  ptx::Image image_;
  ptx::Program program_;
  std::mutex mutex_;
  std::map<Specialisation, MachineCode> code_;
};

/// One piece, divided into chunks that threads run in any order.
class PieceRun {
public:
  /// Compiles the kernel if need be.
  PieceRun(std::shared_ptr<Kernel> kernel, device::Run run, unsigned threads);

  std::uint64_t chunks() const { return divide_up(gangs_, gangs_per_chunk_); }
  void run_chunk(std::uint64_t chunk) noexcept;
  /// Hands over what was printed, and returns the first failure. Call after all chunks.
  std::optional<Failure> conclude();

private:
  void run_gangs(std::uint64_t begin, std::uint64_t end);
  void fail(Failure failure);

  std::shared_ptr<Kernel> kernel_;
  device::Run run_;
  const MachineCode& code_;
  std::vector<device::Mapping> everything_;
  Console console_;
  Invocation invocation_;
  Gang prototype_;
  std::uint64_t gangs_per_row_ = 0, gangs_ = 0, gangs_per_chunk_ = 0;
  std::atomic<bool> has_failed_ = false;
  std::optional<Failure> failure_;
};

}  // namespace outspan::cpu

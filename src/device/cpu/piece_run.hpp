#pragma once
#include <atomic>
#include <list>
#include <map>
#include <mutex>

#include "device/cpu/console.hpp"
#include "device/cpu/jit.hpp"
#include "device/cpu/windows.hpp"

namespace outspan::cpu {

/// A kernel, and its machine code for each variant and block size met so far. Safe to use from any thread.
class Kernel {
public:
  struct Build {
    const ptx::Program& program;
    const MachineCode& code;
  };

  explicit Kernel(ptx::Image image);

  const ptx::Image& image() const { return image_; }
  /// Both parts last as long as the kernel.
  Build build_for(const device::Run& run);

private:
  struct Adapted {
    ptx::Program program;
    std::map<Specialisation, MachineCode> code;
  };

  ptx::Image image_;
  ptx::Program program_;
  std::mutex mutex_;
  std::map<std::string, Adapted> variants_;  // by what the CPU device heeds of them
};

/// One piece, divided into chunks that threads run in any order.
class PieceRun {
public:
  /// Compiles the kernel if need be.
  PieceRun(std::shared_ptr<Kernel> kernel, device::Run run, unsigned threads);

  std::uint64_t chunks() const { return chunks_; }
  void run_chunk(std::uint64_t chunk) noexcept;
  /// Call once, after all chunks. Hands over what was printed, and returns the first failure.
  std::optional<Failure> finish();
  /// Readies it to run again, with the parameters that start here.
  void restart(const std::uint8_t* parameters);
  /// Whether one thread is done with it before others could have joined in.
  bool is_brief() const;

private:
  void cut_into_chunks(unsigned threads);
  std::list<Windows> borrow_windows();
  Gang gang_at(std::uint64_t index, Windows& windows) const;
  void run_gangs(std::uint64_t chunk, Windows& windows);
  void run_resident_blocks(Windows& windows);
  void fail(Gang gang);
  void fail(Failure failure);

  std::shared_ptr<Kernel> kernel_;
  device::Run run_;
  Kernel::Build build_;
  IdVector<ptx::SiteId, device::Mapping> sites_;  // of the build's program
  std::vector<device::Mapping> everything_;
  Console console_;
  Invocation invocation_;
  Gang prototype_;
  std::uint64_t gangs_per_row_ = 0, gangs_ = 0, gangs_per_chunk_ = 0, chunks_ = 0;
  std::uint64_t most_private_bytes_ = 0;
  std::atomic<std::uint64_t> next_gang_ = 0;  // of a kernel with meetings
  std::mutex mutex_;
  std::list<Windows> idle_windows_;
  std::atomic<bool> has_failed_ = false;
  std::optional<Failure> failure_;
};

}  // namespace outspan::cpu

#pragma once
#include <variant>

#include "compile/kernel.hpp"
#include "device/device.hpp"
#include "plan/cutter.hpp"

namespace outspan::testing {

/// A whole array, as an argument.
struct Span {
  ArrayId array{};
  std::uint64_t bytes = 0;
};
using Value = std::variant<Span, std::int64_t>;

constexpr std::uint64_t base_of(ArrayId array) { return (raw(array) + 1) << kArrayAddressBits; }

/// The kernel is called `k`.
CompiledKernel compile(const std::string& source);
Launch make_launch(const CompiledKernel& kernel, Dim3 grid, Dim3 block, const std::vector<Value>& values);

/// The contents of each array, by its id.
using Memory = std::vector<Bytes>;

SummaryPtr summary_of(const Indices& indices, const Memory& memory);

/// The real CPU device, with one kernel.
class Bench {
public:
  explicit Bench(const CompiledKernel& kernel);

  /// Stages the piece's slices over `poison`, runs it, and copies back what it may write. Each site may touch
  /// only its own range; the device stops at any other access.
  std::optional<Failure> run_staged(Launch launch, const Cut& cut, const Cut::Part& part, Memory& memory,
                                    Bytes& state, std::uint8_t poison);
  /// Each site may touch all of its array. No analysis takes part.
  std::optional<Failure> run_anywhere(const Launch& launch, const Piece& piece, Memory& memory);
  std::optional<Failure> run_whole(const Launch& launch, Memory& memory) {
    return run_anywhere(launch, Piece::whole(launch.grid), memory);
  }

private:
  std::optional<Failure> run(device::Run order);

  const CompiledKernel& kernel_;
  std::unique_ptr<device::Device> device_ = device::open_cpu_device(2);
};

}  // namespace outspan::testing

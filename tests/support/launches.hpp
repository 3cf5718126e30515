#pragma once
#include <variant>

#include "compile/kernel.hpp"
#include "device/device.hpp"
#include "footprint/footprints.hpp"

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

/// The real CPU device, with one kernel.
class Bench {
public:
  explicit Bench(const CompiledKernel& kernel);

  /// Each access site may touch only its range in `sites`; the device stops at any other access.
  std::optional<Failure> run(const Launch& launch, const Piece& piece,
                             const IdVector<ptx::SiteId, Footprint::Site>& sites, Memory& memory);
  /// Each site may touch all of its array. No analysis takes part.
  std::optional<Failure> run_whole(const Launch& launch, Memory& memory);

private:
  const CompiledKernel& kernel_;
  std::unique_ptr<device::Device> device_ = device::open_cpu_device(2);
};

}  // namespace outspan::testing

#pragma once
#include "device/cpu/layout.hpp"
#include "device/device.hpp"
#include "device/fault.hpp"

/// What compiled kernels read, and the functions that they call for all that is not their fast path.
namespace outspan::cpu {

inline constexpr std::uint64_t kCacheLine = 64;

class Console;

/// One piece, as all its threads see it.
struct Invocation {
  Dim3 grid{};
  std::uint32_t dynamic_shared_bytes = 0;
  std::uint64_t first_trip = 0, end_trip = 0;
  const std::uint8_t* parameters = nullptr;
};

struct Seat;
struct Window;

/// A run of neighbouring blocks, which one thread runs together.
struct Gang {
  Dim3 first{};
  std::uint32_t blocks = 0;
  std::uint32_t shared_stride = 0;  ///< From one block's shared memory to the next.
  std::uint32_t frame_stride = 0;   ///< From one group's frame to the next.
  Window* windows = nullptr;        ///< One for each site.
  Seat* seats = nullptr;            ///< One for each group, if there are meetings,
  std::uint32_t resumes = 0;        ///< and then whether there has been a pass.

  // The slow paths' part.
  std::uint32_t lanes = 0, shared_bytes = 0;
  const ptx::Program* program = nullptr;
  const device::Mapping* sites = nullptr;
  const std::vector<device::Mapping>* everything = nullptr;  ///< What a pointer of unknown origin may reach.
  Console* console = nullptr;
  device::Fault fault;
  std::uint32_t fault_lane = 0;
};

/// Lanes on their way to and from a slow path. Each array is packed at its values' own width.
struct Exchange {
  std::array<std::uint64_t, kMostLanes> first, second, third;
  /// The group's own memory. Local memory interleaves the lanes in units of four bytes.
  std::byte *shared, *local;
};

/// What has happened in a call of a KernelFunction.
enum Events : std::uint8_t { kHasRun = 1, kHasPaused = 2, kHasYielded = 4, kHasWaited = 8 };

/// Returns its Events, or 0 after a fault, of which it sets `block[0]`. `frames` is scratch space.
using KernelFunction = std::uint32_t(const Invocation*, Gang*, std::byte* frames, std::byte* shared,
                                     std::byte* local);

/// Does one access for each lane in `mask`: addresses are in `first`, and operands in `second` and `third`.
/// Results replace `second`. Returns 0 after recording a fault.
using AccessFunction = std::uint32_t(Gang*, std::uint32_t site, Mask mask, Exchange*);
AccessFunction* access_function(const ptx::Site& site);

/// Does the atomic of `site` at an aligned place.
void update_once(const ptx::Site& site, std::byte* place, std::uint64_t operand);

/// Nanoseconds since some moment.
std::uint64_t read_clock();

/// Applies a directed rounding to each of `lanes` lanes, all 64 bits wide. Results replace `first`.
void apply_to_lanes(const ptx::Program* program, std::uint32_t value, std::uint32_t lanes,
                    Exchange* exchange);

}  // namespace outspan::cpu

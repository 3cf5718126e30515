#pragma once
#include <cstring>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "base/device_info.hpp"
#include "base/error.hpp"
#include "base/event.hpp"
#include "base/packing.hpp"
#include "base/printed.hpp"
#include "ptx/image.hpp"
#include "ptx/variant.hpp"

namespace outspan::device {

/// Where the logical addresses [logical, logical + bytes) lie in memory that the device can reach.
struct Mapping {
  std::uint64_t logical = 0, bytes = 0;
  std::byte* address = nullptr;  ///< Where `logical` would lie if nothing were left out.
  Packing packing;               ///< Its origin is a logical address.
};

/// All of one array's host memory. It starts on a page, and stays until Device::forget_memory has returned.
using HostMemory = std::span<std::byte>;

/// `rows` runs of `bytes` bytes.
struct Segment {
  std::byte* to = nullptr;
  const std::byte* from = nullptr;
  std::uint64_t bytes = 0;
  std::uint64_t rows = 1, to_pitch = 0, from_pitch = 0;

  Segment rows_from(std::uint64_t first, std::uint64_t count) const {
    return {to + first * to_pitch, from + first * from_pitch, bytes, count, to_pitch, from_pitch};
  }
  /// Both sides must be in host memory.
  void copy() const {
    for (std::uint64_t row = 0; row < rows; ++row)
      std::memcpy(to + row * to_pitch, from + row * from_pitch, bytes);
  }
};

struct Copy {
  enum class Direction : std::uint8_t { ToDevice, FromDevice, BetweenPools };
  Direction direction = Direction::ToDevice;
  std::vector<Segment> segments;  ///< At least one, and none is empty; so too for Clear.
  HostMemory host;  ///< Where the host's side lies. Between pools, the source is its own or a peer's, and
                    ///< each segment is one row.
  bool may_lock = true;  ///< Whether the host's pages stay until Device::forget_memory.
};

/// Repeats a word over device memory. Unless its bytes are all alike, the targets are aligned to it.
struct Clear {
  std::vector<std::span<std::byte>> targets;
  std::uint32_t word = 0;
};

struct Run {
  Launch launch;
  Piece piece;
  /// All that each site of the program may touch; any other access is a fault.
  IdVector<ptx::SiteId, Mapping> sites;
  /// For each of the kernel's own `launch.arrays`: all that a site of unknown origin, a printf or a binary
  /// may touch. None is packed.
  std::vector<Mapping> arrays;
  ptx::Variant variant;
  /// For a GPU: the mappings' bytes that lie in host memory.
  std::vector<std::pair<HostMemory, ByteRange>> on_host;
  /// Gets what the kernel prints, before the command completes. If it is null, the text is dropped.
  std::shared_ptr<Printed> printed;
};

/// See step::Chain.
struct Chain {
  using Failures = std::vector<std::pair<std::uint32_t, Failure>>;  ///< Each with the place of its call.

  std::vector<Run> links;
  Bytes order, parameters;
};

using Command = std::variant<Copy, Clear, Run>;

/// Runs commands asynchronously. Only events order them: the rest may overlap, on separate queues.
class Device {
public:
  Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  /// Waits for the work that has started.
  virtual ~Device() = default;

  /// As it was when the device was opened.
  virtual const DeviceInfo& info() const = 0;

  /// The caller manages its space. Aligned to 256 bytes. On a GPU, the host cannot touch it.
  virtual std::byte* pool() const = 0;
  /// Tries to make the pool's first `bytes` usable, up to its capacity, and returns how many are.
  virtual std::uint64_t grow_pool(std::uint64_t bytes) = 0;
  /// Call when no command needs the memory any more, and before any of it is given back. It may wait for
  /// kernels.
  virtual void forget_memory(HostMemory /*memory*/) {}

  /// The kernels of a cubin or a fatbin; only `symbol`, if the driver cannot list them. Throws CompileError.
  virtual std::vector<BinaryEntry> inspect(const std::string& binary, const std::string& symbol);

  /// Makes a kernel known. It may be forgotten once every command that names it has been enqueued.
  virtual void add_kernel(KernelId id, ptx::Image image) = 0;
  virtual void forget_kernel(KernelId id) = 0;

  /// Starts `command` when all of `after` have happened. `completion` is called once, from any thread, and
  /// then the result happens, even if the command failed. Pass a device's events back to it as they are: a
  /// GPU then waits for them by itself.
  virtual EventPtr enqueue(Command command, const std::vector<EventPtr>& after, Completion completion) = 0;
  /// The same for the runs of a chain, of which there is at least one.
  virtual EventPtr enqueue_chain(Chain chain, const std::vector<EventPtr>& after,
                                 std::function<void(Chain::Failures)> completion);
};

/// Loads the CPU device's plug-in, which holds all of LLVM. Throws WorkerError if it is missing.
std::unique_ptr<Device> open_cpu_device(unsigned threads, std::uint64_t pool_bytes = kUnlimited);

}  // namespace outspan::device

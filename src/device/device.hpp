#pragma once
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/error.hpp"
#include "base/event.hpp"
#include "base/launch.hpp"
#include "ptx/image.hpp"

namespace outspan::device {

/// Where the logical addresses [logical, logical + bytes) lie in memory that the device can reach.
struct Mapping {
  std::uint64_t logical = 0, bytes = 0;
  std::byte* address = nullptr;
};

struct Copy {
  enum class Direction : std::uint8_t { ToDevice, FromDevice };
  Direction direction = Direction::ToDevice;
  std::byte* to = nullptr;
  const std::byte* from = nullptr;
  std::uint64_t bytes = 0;
};

/// Sets every byte of some device memory.
struct Clear {
  std::byte* address = nullptr;
  std::uint64_t bytes = 0;
  std::uint8_t value = 0;
};

struct Run {
  Launch launch;
  Piece piece;
  /// All that each site of the program may touch; any other access is a fault.
  IdVector<ptx::SiteId, Mapping> sites;
  /// One for each of `launch.arrays`, if the program has sites of unknown origin.
  std::vector<Mapping> arrays;
};

using Command = std::variant<Copy, Clear, Run>;

/// Runs commands asynchronously. Only events order them: the rest may overlap, on separate queues.
class Device {
public:
  /// Called once, from any thread, before the command's event happens.
  using Completion = std::function<void(std::optional<Failure>)>;

  Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  /// Waits for the work that has started.
  virtual ~Device() = default;

  virtual std::string name() const = 0;

  /// Reserves the device's pool, whose space the caller manages. Aligned to 256 bytes. Call at most once.
  virtual std::byte* reserve_pool(std::uint64_t bytes) = 0;

  /// Makes a kernel known. It may be forgotten once every command that names it has been enqueued.
  virtual void add_kernel(KernelId id, ptx::Image image) = 0;
  virtual void forget_kernel(KernelId id) = 0;

  /// Starts `command` when all of `after` have happened. The result happens even if the command fails.
  virtual EventPtr enqueue(Command command, const std::vector<EventPtr>& after, Completion completion) = 0;
};

/// Loads the CPU device's plug-in, which holds all of LLVM. Throws WorkerError if it is missing.
std::unique_ptr<Device> open_cpu_device(unsigned threads);

}  // namespace outspan::device

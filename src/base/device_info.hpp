#pragma once
#include <optional>
#include <string>

#include "base/launch.hpp"

namespace outspan {

enum class DeviceKind : std::uint8_t { Auto, Cpu, Cuda };

/// The most shared memory that any GPU gives a block.
inline constexpr std::uint32_t kMostSharedBytes = 227 << 10;

/// What a worker tells of each of its devices.
struct DeviceInfo {
  std::string name;
  /// The most that its pool may hold. Without a limit there is no pool: the device works on host memory.
  std::uint64_t capacity = kUnlimited;
  /// What the pool has so far. A GPU takes its memory as it is needed.
  std::uint64_t pool_bytes = kUnlimited;
  /// Whether the user set device_memory. If not, what does not fit may run on host memory.
  bool is_capped = false;
  unsigned architecture = 0;  ///< 75 for compute capability 7.5, and 0 for a CPU.
  std::uint32_t most_shared_bytes = kMostSharedBytes;
  std::uint64_t resident_threads = 0;  ///< How many it takes to fill a GPU.
  std::vector<std::uint32_t> peers;    ///< The worker's other devices that it can copy from directly.
  std::uint32_t processors = 1;        ///< A GPU's multiprocessors, or the CPU's threads.

  bool is_gpu() const { return architecture != 0; }
};

/// A kernel that the driver found in a cubin or a fatbin.
struct BinaryEntry {
  std::string symbol;
  std::optional<std::vector<ParameterSlot>> parameters;  ///< Drivers before CUDA 12.4 do not tell.
};

}  // namespace outspan

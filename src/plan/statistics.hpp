#pragma once
#include <cstdint>

#include "base/ids.hpp"

namespace outspan {

/// Counts from a context's start.
struct Statistics {
  struct Worker {
    std::uint64_t pieces = 0, peak_host_bytes = 0;
  };
  struct Device {
    std::uint64_t pieces = 0, peak_bytes = 0;
  };

  std::uint64_t launches = 0, pieces = 0;
  std::uint64_t bytes_to_device = 0, bytes_from_device = 0, bytes_between_workers = 0;
  std::uint64_t bytes_between_devices = 0;
  std::uint64_t bytes_from_controller = 0, bytes_to_controller = 0;
  std::uint64_t bytes_to_disk = 0, bytes_from_disk = 0;
  std::uint64_t bytes_from_files = 0, bytes_to_files = 0;
  std::uint64_t bytes_summarised = 0;
  IdVector<WorkerId, Worker> workers;
  IdVector<DeviceId, Device> devices;
};

}  // namespace outspan

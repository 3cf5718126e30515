#pragma once
#include "device/device.hpp"
#include "wire/messages.hpp"

namespace outspan::worker {

struct Devices {
  std::vector<std::unique_ptr<device::Device>> all;
  std::string notice;  ///< See Welcome::notice.
};

/// The GPUs or the CPU, as the settings ask. `on_loss` is told why a GPU can never be used again.
/// Throws ArgumentError for GPUs that are not to be had, and WorkerError.
Devices open_devices(const wire::Hello& settings, std::function<void(const std::string&)> on_loss);

/// Throws as open_devices would for DeviceKind::Cuda, but opens nothing.
void require_gpus();

}  // namespace outspan::worker

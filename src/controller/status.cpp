#include <fmt/format.h>

#include "base/text.hpp"
#include "controller/context.hpp"

namespace outspan {

std::vector<std::pair<std::string, std::uint64_t>> Context::Status::counters() const {
  const auto& counts = statistics;
  return {{"launches", counts.launches},
          {"pieces", counts.pieces},
          {"bytes_to_device", counts.bytes_to_device},
          {"bytes_from_device", counts.bytes_from_device},
          {"bytes_between_workers", counts.bytes_between_workers},
          {"bytes_between_devices", counts.bytes_between_devices},
          {"bytes_from_controller", counts.bytes_from_controller},
          {"bytes_to_controller", counts.bytes_to_controller},
          {"bytes_to_disk", counts.bytes_to_disk},
          {"bytes_from_disk", counts.bytes_from_disk},
          {"bytes_from_files", counts.bytes_from_files},
          {"bytes_to_files", counts.bytes_to_files},
          {"bytes_summarised", counts.bytes_summarised},
          {"pieces_rerun", pieces_rerun}};
}

std::string Context::Status::json() const {
  std::vector<std::string> entries, descriptions;
  for (const auto& [name, count] : counters()) entries.push_back(fmt::format(R"("{}": {})", name, count));
  auto device_counts = statistics.devices.begin();
  for (const auto id : workers.ids()) {
    const auto& [address, welcome, is_alive] = workers[id];
    const auto& counts = statistics.workers[id];
    std::vector<std::string> devices;
    for (const auto& device : welcome.devices) {
      const auto [pieces, peak_bytes] = *device_counts++;
      devices.push_back(fmt::format(R"({{"name": {}, "kind": "{}", "pieces": {}, "peak_bytes": {}}})",
                                    json_string(device.name), device.is_gpu() ? "cuda" : "cpu", pieces,
                                    peak_bytes));
    }
    descriptions.push_back(fmt::format(
        R"({{"address": {}, "pid": {}, "alive": {}, "pieces": {}, "peak_host_bytes": {}, "devices": [{}]}})",
        json_string(address), welcome.pid, is_alive, counts.pieces, counts.peak_host_bytes, joined(devices)));
  }
  return fmt::format(R"({{{}, "workers": [{}]}})", joined(entries), joined(descriptions));
}

}  // namespace outspan

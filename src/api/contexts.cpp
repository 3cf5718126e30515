#include <fmt/format.h>

#include "api/door.hpp"
#include "base/text.hpp"

using namespace outspan;
using namespace outspan::api;

namespace {

std::vector<std::pair<std::string, std::uint64_t>> counters_of(const Statistics& counts) {
  // Nothing spills and nothing is run twice, but programs may ask.
  return {{"launches", counts.launches},
          {"pieces", counts.pieces},
          {"bytes_to_device", counts.bytes_to_device},
          {"bytes_from_device", counts.bytes_from_device},
          {"bytes_between_workers", counts.bytes_between_workers},
          {"bytes_between_devices", counts.bytes_between_devices},
          {"bytes_from_controller", counts.bytes_from_controller},
          {"bytes_to_controller", counts.bytes_to_controller},
          {"bytes_to_disk", 0},
          {"bytes_from_disk", 0},
          {"bytes_from_files", counts.bytes_from_files},
          {"bytes_to_files", counts.bytes_to_files},
          {"pieces_rerun", 0}};
}

std::string json_string(std::string_view text) {
  std::string escaped;
  for (const unsigned char letter : text) {
    const bool is_plain = letter >= ' ' && letter != '"' && letter != '\\';
    escaped += is_plain ? std::string(1, static_cast<char>(letter)) : fmt::format("\\u{:04x}", letter);
  }
  return fmt::format("\"{}\"", escaped);
}

std::string json_of(const Context::Status& status) {
  std::vector<std::string> entries, workers;
  for (const auto& [name, count] : counters_of(status.statistics))
    entries.push_back(fmt::format(R"("{}": {})", name, count));
  auto device_counts = status.statistics.devices.begin();
  for (const auto id : status.workers.ids()) {
    const auto& [address, welcome, is_alive] = status.workers[id];
    const auto& counts = status.statistics.workers[id];
    std::vector<std::string> devices;
    for (const auto& device : welcome.devices) {
      const auto [pieces, peak_bytes] = *device_counts++;
      devices.push_back(fmt::format(R"({{"name": {}, "kind": "{}", "pieces": {}, "peak_bytes": {}}})",
                                    json_string(device.name), device.is_gpu() ? "cuda" : "cpu", pieces,
                                    peak_bytes));
    }
    workers.push_back(fmt::format(
        R"({{"address": {}, "pid": {}, "alive": {}, "pieces": {}, "peak_host_bytes": {}, "devices": [{}]}})",
        json_string(address), welcome.pid, is_alive, counts.pieces, counts.peak_host_bytes, joined(devices)));
  }
  return fmt::format(R"({{{}, "workers": [{}]}})", joined(entries), joined(workers));
}

Context& context_of(outspan_context* handle) { return *required(handle, "context").context; }

}  // namespace

outspan_status outspan_connect(const outspan_pair* options, size_t count, outspan_context** context) {
  return guarded([&] {
    auto& result = required(context, "context");
    result = new outspan_context{Context::connect(Options::parse(map_of(options, count, "options")))};
  });
}

outspan_status outspan_sync(outspan_context* context) {
  return guarded([&] { context_of(context).sync(); });
}

outspan_status outspan_close(outspan_context* context) {
  return guarded([&] { context_of(context).close(); });
}

void outspan_abandon(outspan_context* context) {
  if (context != nullptr) context->context->stop();
}

void outspan_context_release(outspan_context* context) { delete context; }

outspan_status outspan_stats(outspan_context* context, char** json) {
  return guarded([&] {
    auto& result = required(json, "json");
    result = owned_copy(json_of(context_of(context).status()));
  });
}

outspan_status outspan_counter(outspan_context* context, const char* name, uint64_t* value) {
  return guarded([&] {
    std::vector<std::string> known;
    for (const auto& [candidate, count] : counters_of(context_of(context).status().statistics)) {
      if (candidate == text(name, "name")) return void(required(value, "value") = count);
      known.push_back(candidate);
    }
    throw ArgumentError(fmt::format("There is no counter '{}'. The counters are: {}.", name, joined(known)));
  });
}

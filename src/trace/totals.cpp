#include "trace/totals.hpp"

namespace outspan::trace {
namespace {

using std::chrono::nanoseconds;

TrackTotals add_up_track(const Track& track) {
  TrackTotals totals;
  std::map<std::uint32_t, nanoseconds> by_name;
  for_busy_time(track.spans, [&](const Work& span, nanoseconds begin, nanoseconds end) {
    totals.busy += end - begin;
    totals.bytes += span.bytes;
    by_name[span.name] += end - begin;
  });
  totals.main_name =
      std::ranges::max_element(by_name, {}, [](const auto& entry) { return entry.second; })->first;
  return totals;
}

nanoseconds idle_time(const Recording& recording) {
  std::vector<std::pair<nanoseconds, nanoseconds>> stretches;
  for (const auto& track : recording.tracks) {
    for (const auto& span : track.spans) stretches.emplace_back(span.begin, span.end);
  }
  std::ranges::stable_sort(stretches);
  nanoseconds idle{}, covered{};
  for (const auto& [begin, end] : stretches) {
    idle += std::max(begin, covered) - covered;
    covered = std::max(end, covered);
  }
  return idle + recording.length - covered;
}

std::vector<KernelTotals> add_up_kernels(const Recording& recording) {
  std::map<std::uint32_t, KernelTotals> by_kernel;
  std::vector<std::pair<std::uint32_t, std::uint64_t>> launches;
  for (const auto& track : recording.tracks) {
    for (const auto& span : track.spans) {
      auto& totals = by_kernel[span.kernel];
      if (track.resource == Resource::Device) {
        ++totals.pieces;
        totals.time += span.end - span.begin;
        launches.emplace_back(span.kernel, span.launch);
      } else {
        totals.bytes[span.name] += span.bytes;
      }
    }
  }
  std::ranges::stable_sort(launches);
  launches.erase(std::ranges::unique(launches).begin(), launches.end());
  for (const auto& launch : launches) ++by_kernel[launch.first].launches;

  std::vector<KernelTotals> kernels;
  for (auto& [kernel, totals] : by_kernel) kernels.emplace_back(std::move(totals)).kernel = kernel;
  std::ranges::stable_sort(kernels, {}, [](const KernelTotals& totals) {
    return std::pair(totals.kernel == Recording::kProgram, -totals.time);
  });
  return kernels;
}

std::vector<std::uint32_t> transfer_names(const Recording& recording) {
  std::map<std::uint32_t, Resource> resources;
  for (const auto& track : recording.tracks) {
    if (track.resource == Resource::Device) continue;
    for (const auto& span : track.spans) {
      if (span.bytes > 0) resources.try_emplace(span.name, track.resource);
    }
  }
  std::vector<std::uint32_t> names;
  for (const auto& entry : resources) names.push_back(entry.first);
  std::ranges::stable_sort(names, {}, [&](std::uint32_t name) { return resources.at(name); });
  return names;
}

}  // namespace

Totals add_up(const Recording& recording) {
  Totals totals{.kernels = add_up_kernels(recording),
                .transfers = transfer_names(recording),
                .idle = idle_time(recording)};
  for (const auto& track : recording.tracks) totals.tracks.push_back(add_up_track(track));
  return totals;
}

}  // namespace outspan::trace

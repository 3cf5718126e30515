#include "controller/explanation.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace outspan {
namespace {

std::string format_size(const Dim3& size) {
  if (size[2] > 1) return fmt::format("{} x {} x {}", size[0], size[1], size[2]);
  return size[1] > 1 ? fmt::format("{} x {}", size[0], size[1]) : std::to_string(size[0]);
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

/// Size, bytes read, bytes written, and the most that one piece touches.
std::array<std::uint64_t, 4> figures_of(const ArrayArgument& argument, const Cut& cut) {
  const Region view(argument.view);
  Region reads, writes;
  std::uint64_t most = 0;
  for (const auto& share : cut.shares) {
    for (const auto& part : share.parts) {
      const auto own = part.footprint.arrays.find(argument.array);
      if (own == part.footprint.arrays.end()) continue;
      reads.add(own->second.reads & view);
      writes.add(own->second.writes & view);
      most = std::max(most, (own->second.touched() & view).bytes());
    }
  }
  return {view.bytes(), reads.bytes(), writes.bytes(), most};
}

}  // namespace

std::string describe_shortfall(const ptx::Image& image, const Cut& cut, const CutLimits& limits) {
  const auto exactly = [](std::uint64_t bytes) {
    return bytes < 1024 ? format_bytes(bytes) : fmt::format("{} ({} bytes)", format_bytes(bytes), bytes);
  };
  if (limits.may_use_host) {
    return fmt::format(
        "'{}' needs {} at once but the device has room for {}: {}, so it runs on host memory, which is slow. "
        "Launch on slices.",
        image.name, format_bytes(cut.shortfall.value_or(0)), format_bytes(limits.device_bytes), cut.reason);
  }
  return fmt::format(
      "'{}' needs {} at once but device_memory is {}: {}, so the launch cannot be split to fit. Raise "
      "device_memory{}, or launch on slices.",
      image.name, exactly(cut.shortfall.value_or(0)), exactly(limits.device_bytes), cut.reason,
      limits.has_gpu() ? " (which is at most what the GPU has free)" : "");
}

Explanation explain_cut(const ptx::Image& image, const Launch& launch, const Cut& cut,
                        const CutLimits& limits) {
  auto table = fmt::format("{}, grid {}, block {}: {} on {}", image.name, format_size(launch.grid),
                           format_size(launch.block), counted(cut.pieces(), "piece"),
                           counted(cut.shares.size(), limits.devices > limits.workers ? "device" : "worker"));
  if (limits.device_bytes != kUnlimited) table += ", device_memory " + format_bytes(limits.device_bytes);
  std::size_t width = std::string_view("array").size();
  for (const auto& argument : launch.arrays) width = std::max(width, image.labels[argument.parameter].size());
  const auto add_row = [&](std::string_view label, const std::array<std::string, 4>& cells) {
    table += fmt::format("\n  {:<{}}", label, width);
    for (const auto& cell : cells) table += fmt::format("{:>15}", cell);
  };
  add_row("array", {"size", "may read", "may write", "largest piece"});
  for (const auto& argument : launch.arrays) {
    std::array<std::string, 4> cells;
    std::ranges::transform(figures_of(argument, cut), cells.begin(),
                           [](std::uint64_t bytes) { return bytes == 0 ? "-" : format_bytes(bytes); });
    add_row(image.labels[argument.parameter], cells);
  }
  if (const auto guarded = cut.variant.guards(); guarded > 0)
    table +=
        fmt::format("\nGPUs check {} of its {} accesses as they run.", guarded, cut.variant.sites.size());
  if (cut.shortfall) {
    table += "\n" + describe_shortfall(image, cut, limits);
  } else if (!cut.reason.empty()) {
    table += fmt::format("\nIt runs whole: {}.", cut.reason);
  }
  return {cut.pieces(), cut.reason, std::move(table)};
}

}  // namespace outspan

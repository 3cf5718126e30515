#include "plan/grouping.hpp"

#include <algorithm>

namespace outspan {
namespace {

/// Whether what was granted to a launch for one cut, in scratch arrays and host memory, serves the other.
bool can_replace(const Cut& thin, const Cut& granted) {
  const auto is_within = [](const Cut::Share& share, const Cut::Share& other) {
    return std::ranges::all_of(share.total, [&](const auto& entry) {
      const auto found = other.total.find(entry.first);
      return found != other.total.end() && (entry.second.touched() - found->second.touched()).empty();
    });
  };
  return !thin.shortfall && thin.needs_pool == granted.needs_pool && thin.scratch == granted.scratch &&
         std::ranges::equal(thin.shares, granted.shares, is_within);
}

CutPtr thin_cut(const QueuedLaunch& launch) {
  const auto thin = launch.cut_thinly ? launch.cut_thinly() : nullptr;
  return thin && can_replace(*thin, *launch.cut) ? thin : launch.cut;
}

bool has_private_copies(const Cut& cut) {
  return std::ranges::any_of(cut.shares,
                             [](const Cut::Share& share) { return !share.private_copies.empty(); });
}

/// Empty if it is not worthwhile.
Group longest_group(std::span<const QueuedLaunch> queue, std::uint64_t device_bytes, bool is_thin) {
  Wavefront wavefront(device_bytes);
  std::vector<CutPtr> cuts;
  for (const auto& launch : queue) {
    auto cut = is_thin ? thin_cut(launch) : launch.cut;
    if (!wavefront.add(*cut)) break;
    cuts.push_back(std::move(cut));
  }
  return wavefront.is_worthwhile() ? Group{std::move(cuts), wavefront.stops()} : Group{};
}

}  // namespace

std::optional<Group> leading_group(std::span<const QueuedLaunch> queue, std::uint64_t device_bytes) {
  const auto end = std::ranges::find_if(queue, [&](const QueuedLaunch& launch) {
    return launch.devices != queue.front().devices || has_private_copies(*launch.cut);
  });
  queue = {queue.begin(), end};
  if (queue.size() < 2) return std::nullopt;
  auto group = longest_group(queue, device_bytes, false);
  if (group.cuts.size() < queue.size()) {
    if (auto thin = longest_group(queue, device_bytes, true); thin.cuts.size() > group.cuts.size())
      group = std::move(thin);
  }
  return group.cuts.size() < 2 ? std::nullopt : std::optional(std::move(group));
}

}  // namespace outspan

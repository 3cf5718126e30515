#include "plan/placement.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace outspan {
namespace {

/// Pieces are cut for the smallest pool, so a GPU with less than this part of its neighbour's room is left
/// out.
constexpr std::uint64_t kLeastUsefulPart = 8;

}  // namespace

Placement::Placement(const Cluster& cluster, const Residency& residency, const Statistics& statistics)
    : cluster_(cluster), residency_(residency), statistics_(statistics) {
  std::ranges::copy(cluster.workers.ids(), std::back_inserter(living_));
  choose_devices();
}

void Placement::lose(WorkerId worker) {
  std::erase(living_, worker);
  choose_devices();
}

const std::vector<WorkerId>& Placement::workers() const {
  if (!living_.empty()) return living_;
  std::vector<std::string> names;
  std::ranges::transform(cluster_.workers, std::back_inserter(names), &WorkerInfo::address);
  throw WorkerError(fmt::format(
      "Every worker is lost ({}). Read the arrays that you need, and connect again.", joined(names)));
}

void Placement::choose_devices() {
  std::map<WorkerId, std::uint64_t> largest;
  for (const auto id : cluster_.devices.ids()) {
    auto& most = largest[cluster_.devices[id].worker];
    most = std::max(most, residency_.pool(id).capacity());
  }
  devices_.clear();
  for (const auto id : cluster_.devices.ids()) {
    const auto worker = cluster_.devices[id].worker;
    if (std::ranges::count(living_, worker) > 0 &&
        residency_.pool(id).capacity() >= largest[worker] / kLeastUsefulPart)
      devices_.push_back(id);
  }
}

CutLimits Placement::limits() const {
  CutLimits limits{.workers = workers().size(), .devices = devices_.size()};
  for (const auto id : devices_) {
    const auto& info = cluster_.devices[id].info;
    limits.device_bytes = std::min(limits.device_bytes, residency_.pool(id).capacity());
    limits.resident_threads = std::max(limits.resident_threads, info.resident_threads);
    limits.most_shared_bytes = std::min(limits.most_shared_bytes, info.most_shared_bytes);
    limits.may_use_host |= !info.is_capped;
  }
  return limits;
}

/// The one that saves most traffic, first between workers and then to the device; in a tie, the one that has
/// had least to do.
DeviceId Placement::best_device(const std::vector<DeviceId>& candidates,
                                const ArrayFootprints& footprints) const {
  if (candidates.size() == 1) return candidates.front();
  return std::ranges::max(candidates, {}, [&](DeviceId device) {
    std::uint64_t in_worker = 0, in_pool = 0;
    for (const auto& [array, footprint] : footprints) {
      const auto touched = footprint.touched();
      in_worker += residency_.held_only_by(cluster_.devices[device].worker, array, touched).bytes();
      in_pool += residency_.held_by(device, array, touched).bytes();
    }
    return std::tuple(in_worker, in_pool, kUnlimited - statistics_.devices[device].pieces);
  });
}

std::vector<DeviceId> Placement::for_launch(const Cut& cut) const {
  if (cut.shares.size() > workers().size()) return devices_;
  std::vector<DeviceId> chosen;
  for (const auto& share : cut.shares) {
    auto candidates = devices_;
    std::erase_if(candidates, [&](DeviceId id) {
      const auto& seat = cluster_.devices[id];
      return cut.shares.size() > 1 ? seat.worker != living_[chosen.size()]
                                   : cut.shortfall && seat.info.is_capped;
    });
    chosen.push_back(best_device(candidates, share.total));
  }
  return chosen;
}

DeviceId Placement::for_binary(const Cut& cut, const std::string& name, std::optional<DeviceId> home) const {
  if (home && std::ranges::count(workers(), cluster_.devices[*home].worker) == 0)
    throw WorkerError(
        fmt::format("The worker that held the variables of '{}' is lost. Bind the kernel again.", name));
  auto candidates = devices_;
  std::erase_if(candidates, [&](DeviceId id) {
    const auto& info = cluster_.devices[id].info;
    return !info.is_gpu() || (cut.shortfall && info.is_capped) || id != home.value_or(id);
  });
  if (candidates.empty())
    throw CapacityError(fmt::format(
        "No GPU that may run '{}' has room for it. Bind the kernel again, or raise device_memory.", name));
  return best_device(candidates, cut.shares.front().total);
}

std::optional<DeviceId> Placement::for_copy(ArrayId source, ByteRange range) const {
  const auto found = std::ranges::find_if(devices_, [&](DeviceId device) {
    return residency_.held_by(device, source, range).bytes() > range.size() / 2 &&
           2 * (slice_bytes(range) + kSliceAlignment) <= residency_.pool(device).capacity();
  });
  return found == devices_.end() ? std::nullopt : std::optional(*found);
}

std::map<WorkerId, Region> Placement::apportion(ArrayId array, ByteRange range) const {
  std::map<WorkerId, Region> shares;
  Region rest(range);
  for (const auto worker : workers())
    rest.remove(shares[worker] = residency_.held_only_by(worker, array, range));
  if (range.size() < kWorthSpreading) {
    shares[cluster_.devices[best_device(devices_, {{array, {.reads = range}}})].worker].add(rest);
  } else {
    auto begin = range.begin;
    const auto size = round_up(divide_up(range.size(), workers().size()), kSliceAlignment);
    for (const auto worker : workers())
      shares[worker].add(Region(ByteRange{begin, begin + size}) & rest), begin += size;
  }
  std::erase_if(shares, [](const auto& share) { return share.second.empty(); });
  return shares;
}

}  // namespace outspan

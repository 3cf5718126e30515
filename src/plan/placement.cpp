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
    : cluster_(cluster),
      residency_(residency),
      statistics_(statistics),
      policy_(cluster.policy,
              cluster.policy.is_among_devices ? cluster.usable_devices() : cluster.workers.size()),
      balancer_(cluster) {
  const auto last = cluster.devices[static_cast<DeviceId>(cluster.usable_devices() - 1)].worker;
  std::ranges::copy(id_range(WorkerId{}, successor(last)), std::back_inserter(living_));
  choose_devices();
}

void Placement::lose(WorkerId worker) {
  std::erase(living_, worker);
  choose_devices();
}

void Placement::revive(WorkerId worker) {
  living_.insert(std::ranges::lower_bound(living_, worker), worker);
  choose_devices();
}

const std::vector<WorkerId>& Placement::workers() const {
  if (!living_.empty()) return living_;
  std::vector<std::string> names;
  std::ranges::transform(cluster_.workers, std::back_inserter(names), &WorkerInfo::address);
  throw WorkerError(fmt::format(
      "Every worker is lost ({}). Read the arrays that you need, and connect again.", joined(names)));
}

std::uint64_t Placement::room_of(DeviceId device) const {
  return cluster_.devices[device].info.capacity == kUnlimited ? kUnlimited
                                                              : residency_.pool(device).capacity();
}

void Placement::choose_devices() {
  std::map<WorkerId, std::uint64_t> largest;
  const auto usable = id_range(DeviceId{}, static_cast<DeviceId>(cluster_.usable_devices()));
  for (const auto id : usable) {
    auto& most = largest[cluster_.devices[id].worker];
    most = std::max(most, room_of(id));
  }
  const auto before = std::exchange(devices_, {});
  for (const auto id : usable) {
    const auto worker = cluster_.devices[id].worker;
    if (std::ranges::binary_search(living_, worker) && room_of(id) >= largest[worker] / kLeastUsefulPart)
      devices_.push_back(id);
  }
  if (devices_ != before) balancer_.restart(devices_);
  auto& limits = limits_ = {.workers = living_.size(), .devices = devices_.size()};
  for (const auto id : devices_) {
    const auto& info = cluster_.devices[id].info;
    limits.device_bytes = std::min(limits.device_bytes, room_of(id));
    limits.resident_threads = std::max(limits.resident_threads, info.resident_threads);
    limits.processors = std::max(limits.processors, info.processors);
    limits.most_shared_bytes = std::min(limits.most_shared_bytes, info.most_shared_bytes);
    limits.host_bytes = std::min(limits.host_bytes, cluster_.host_bytes(cluster_.devices[id].worker));
    limits.works_on_host |= info.capacity == kUnlimited;
    limits.may_use_host |= !info.is_capped;
  }
}

CutLimits Placement::limits() const {
  auto limits = limits_;
  limits.workers = workers().size();
  if (policy_.is_named()) limits.workers = 1;
  if (!policy_.is_named()) limits.weights = balancer_.weights();
  if (policy_.settings().rule == PolicySettings::Rule::Current) limits.devices = 1;
  return limits;
}

/// The one that saves most traffic, first between workers and then to the device; in a tie, the one that has
/// had least to do for its speed.
DeviceId Placement::best_device(const std::vector<DeviceId>& candidates,
                                const ArrayFootprints& footprints) const {
  if (candidates.size() == 1) return candidates.front();
  return std::ranges::max(candidates, {}, [&](DeviceId device) {
    std::uint64_t in_worker = 0, in_pool = 0;
    for (const auto& [array, footprint] : footprints) {
      if (array == kCarriedState) continue;
      const auto touched = footprint.touched();
      in_worker += residency_.held_only_by(cluster_.devices[device].worker, array, touched).bytes();
      in_pool += residency_.pool(device).held(array, touched).bytes();
    }
    const auto& weights = balancer_.weights();
    const auto speed =
        weights ? weights->parts[std::ranges::lower_bound(devices_, device) - devices_.begin()] : 1;
    return std::tuple(in_worker, in_pool,
                      speed / static_cast<double>(statistics_.devices[device].pieces + 1));
  });
}

Place Placement::place_of(DeviceId device) const {
  return policy_.settings().is_among_devices ? raw(device) : raw(cluster_.devices[device].worker);
}

/// Seats the cut's first share.
Placement::Seating Placement::among(std::vector<DeviceId> candidates, const Launch& launch,
                                    const Cut& cut) const {
  Seating seating;
  if (policy_.is_named()) {
    for (const auto& argument : launch.arrays) {
      const bool writes = std::ranges::count(cut.outputs, argument.array, &ArrayArgument::array) > 0;
      seating.uses.push_back({argument.array, argument.view.size(), writes});
    }
    std::set<Place> places;
    for (const auto id : candidates) places.insert(place_of(id));
    seating.choice = policy_.choose({places.begin(), places.end()}, seating.uses);
    std::erase_if(candidates, [&](DeviceId id) { return place_of(id) != seating.choice.place; });
  }
  seating.devices = {best_device(candidates, cut.shares.front().total)};
  return seating;
}

Placement::Seating Placement::for_launch(const Launch& launch, const Cut& cut) const {
  auto candidates = devices_;
  std::erase_if(candidates,
                [&](DeviceId id) { return cut.shortfall && cluster_.devices[id].info.is_capped; });
  if (cut.shares.size() == 1) return among(std::move(candidates), launch, cut);
  auto seating = policy_.is_named() ? among(std::move(candidates), launch, cut) : Seating();
  seating.devices = devices_;
  seating.devices.resize(cut.shares.size());
  if (cut.shares.size() > workers().size()) return seating;
  for (std::size_t i = 0; i < cut.shares.size(); ++i) {
    const auto own = std::ranges::equal_range(devices_, living_[i], {},
                                              [this](DeviceId id) { return cluster_.devices[id].worker; });
    seating.devices[i] = best_device({own.begin(), own.end()}, cut.shares[i].total);
  }
  return seating;
}

void Placement::confirm(const Seating& seating) {
  if (!policy_.is_named()) return;
  std::set<Place> places;
  for (const auto id : seating.devices) places.insert(place_of(id));
  policy_.record(seating.choice, places, seating.uses);
}

Placement::Seating Placement::for_binary(const Launch& launch, const Cut& cut, const std::string& name,
                                         std::optional<DeviceId> home) const {
  auto candidates = devices_;
  std::erase_if(candidates, [&](DeviceId id) {
    const auto& info = cluster_.devices[id].info;
    return !info.is_gpu() || (cut.shortfall && info.is_capped) || id != home.value_or(id);
  });
  if (candidates.empty())
    throw CapacityError(fmt::format(
        "No GPU that may run '{}' has room for it. Bind the kernel again, or raise device_memory.", name));
  return among(std::move(candidates), launch, cut);
}

std::optional<DeviceId> Placement::for_copy(ArrayId source, ByteRange range) const {
  const auto found = std::ranges::find_if(devices_, [&](DeviceId device) {
    return residency_.pool(device).held(source, range).bytes() > range.size() / 2 &&
           2 * (slice_bytes(Strip::of(range)) + kSliceAlignment) <= residency_.pool(device).capacity();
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

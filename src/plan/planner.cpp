#include "plan/planner.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace outspan {
namespace {

constexpr ByteRange kOneByte{0, 1};
/// A pool grows by this much beyond its need, or doubles if that is less, so that it seldom has to ask.
constexpr std::uint64_t kMostSpareBytes = 256 << 20;
/// Pieces are cut for the smallest pool, so a GPU with less than this part of its neighbour's room is left
/// out.
constexpr std::uint64_t kLeastUsefulPart = 8;

Region shifted(const Region& bytes, std::uint64_t shift) {
  Region result;
  for (const auto range : bytes.ranges()) result.add(ByteRange{range.begin + shift, range.end + shift});
  return result;
}

Effects copy_effects(ArrayId target, ArrayId source, const Region& bytes, std::uint64_t shift) {
  Effects effects;
  effects[source].reads = bytes;
  effects[target].writes = effects[target].overwrites = shifted(bytes, shift);
  return effects;
}

/// A kernel that fails has no say in which parts of its outputs still count, so it spoils them whole.
Effects launch_effects(const Cut& cut) {
  Effects effects;
  for (const auto& share : cut.shares) {
    for (const auto& [array, own] : share.total) {
      effects[array].reads.add(own.reads);
      effects[array].overwrites.add(own.overwrites);
    }
  }
  for (const auto& output : cut.outputs) effects[output.array].writes.add(output.view);
  return effects;
}

}  // namespace

Planner::Planner(Cluster cluster)
    : cluster_(std::move(cluster)), budget_(cluster_), residency_(cluster_, steps_, statistics_) {
  std::ranges::copy(cluster_.workers.ids(), std::back_inserter(living_));
  statistics_.workers.resize(living_.size());
  statistics_.devices.resize(cluster_.devices.size());
  choose_devices();
}

void Planner::add_array(ArrayId array, std::uint64_t bytes, std::uint64_t base, bool is_in_file) {
  residency_.add_array(array, bytes, base, is_in_file);
}

Operation Planner::free_array(ArrayId array) {
  residency_.free_array(array);
  auto operation = conclude({{array, {.writes = ByteRange{0, kLargestArray}}}});
  conclusions_.erase(array);
  being_freed_[operation.steps.back().id] = array;
  return {std::move(operation.steps), {}};
}

void Planner::add_kernel(KernelId kernel, std::shared_ptr<const ptx::Image> image) {
  kernels_[kernel].image = std::move(image);
}

Operation Planner::drop_kernel(KernelId kernel) {
  for (auto& [worker, history] : kernels_.at(kernel).copies)
    steps_.add(worker, step::DropKernel{kernel}, {{history, kOneByte, true}});
  kernels_.erase(kernel);
  return conclude({});
}

const std::vector<WorkerId>& Planner::workers() const {
  if (!living_.empty()) return living_;
  std::vector<std::string> names;
  std::ranges::transform(cluster_.workers, std::back_inserter(names), &WorkerInfo::address);
  throw WorkerError(fmt::format(
      "Every worker is lost ({}). Read the arrays that you need, and connect again.", joined(names)));
}

void Planner::choose_devices() {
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

CutLimits Planner::limits() const {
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
DeviceId Planner::best_device(const std::vector<DeviceId>& candidates, const Effects& footprints) const {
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

/// One device for each share.
std::vector<DeviceId> Planner::place(const Launch& launch, const Cut& cut) const {
  if (cut.shares.size() > workers().size()) return devices_;
  const bool is_binary = kernels_.at(launch.kernel).image->is_binary;
  std::vector<DeviceId> placement;
  for (const auto& share : cut.shares) {
    auto candidates = devices_;
    std::erase_if(candidates, [&](DeviceId id) {
      const auto& seat = cluster_.devices[id];
      if (cut.shares.size() > 1) return seat.worker != living_[placement.size()];
      return (is_binary && !seat.info.is_gpu()) || (cut.shortfall && seat.info.is_capped);
    });
    if (candidates.empty())
      throw CapacityError(
          "No GPU that is left has room for this binary's launch. Raise device_memory, or bind its PTX.");
    placement.push_back(best_device(candidates, share.total));
  }
  return placement;
}

bool Planner::uses_pool(DeviceId device, const Cut& cut) const {
  return cluster_.devices[device].info.capacity != kUnlimited && !cut.shortfall;
}

/// Memory is had before any step counts on it, so a GPU that has run out never makes a step fail.
void Planner::require_room(DeviceId device, const Cut::Share& share) const {
  const auto& pool = residency_.pool(device);
  if (pool.bytes() == pool.capacity()) return;
  Pool::Wanted wanted;
  for (const auto& part : share.parts) Residency::list_slices(part.footprint.arrays, wanted);
  if (const auto needed = pool.bytes_to_hold(wanted); needed > pool.bytes()) throw NeedsRoom(device, needed);
}

Operation Planner::grow(const NeedsRoom& need) {
  const auto& seat = cluster_.devices[need.device];
  const auto& pool = residency_.pool(need.device);
  const auto bytes = std::min(need.bytes + std::min(pool.bytes(), kMostSpareBytes), pool.capacity());
  growing_.emplace(steps_.add(seat.worker, step::Grow{seat.index, bytes}, {}), need);
  return conclude({});
}

void Planner::grown(StepId step, std::uint64_t bytes) {
  const auto need = growing_.extract(step).mapped();
  auto& pool = residency_.pool(need.device);
  pool.grow(bytes);
  if (pool.bytes() < need.bytes) pool.set_capacity(pool.bytes());
  choose_devices();
}

bool Planner::restore_capacities() {
  bool had_shrunk = false;
  for (const auto id : cluster_.devices.ids()) {
    auto& pool = residency_.pool(id);
    had_shrunk |= pool.capacity() < cluster_.devices[id].info.capacity;
    pool.set_capacity(cluster_.devices[id].info.capacity);
  }
  choose_devices();
  return had_shrunk;
}

Operation Planner::inspect(const std::string& binary, const std::string& symbol) {
  const auto gpu =
      std::ranges::find_if(devices_, [this](DeviceId id) { return cluster_.devices[id].info.is_gpu(); });
  if (gpu == devices_.end()) throw WorkerError("Every worker with a GPU is lost. Connect again.");
  const auto& seat = cluster_.devices[*gpu];
  steps_.add(seat.worker, step::Inspect{seat.index, binary, symbol}, {});
  return conclude({});
}

/// Each worker takes what only it has. The rest is spread as a launch over the whole range would be.
std::map<WorkerId, Region> Planner::apportion(ArrayId array, ByteRange range) const {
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

void Planner::add_claims(HostBudget::Claims& claims, WorkerId process, const Effects& footprints) const {
  for (const auto& [array, footprint] : footprints) {
    claims[residency_.host_of(process)][array].add(footprint.touched());
    claims[kController][array].add(residency_.in_file(array, footprint.needed()));
  }
}

Operation Planner::launch(const Launch& launch, const Cut& cut) {
  const auto placement = place(launch, cut);
  HostBudget::Claims claims;
  for (std::size_t i = 0; i < cut.shares.size(); ++i)
    add_claims(claims, cluster_.devices[placement.at(i)].worker, cut.shares[i].total);
  try {
    for (std::size_t i = 0; i < cut.shares.size(); ++i) {
      if (uses_pool(placement[i], cut)) require_room(placement[i], cut.shares[i]);
    }
  } catch (const NeedsRoom&) {
    budget_.check(claims);  // No pool grows for a launch that will be refused.
    throw;
  }
  budget_.claim(claims);
  ++statistics_.launches;
  for (std::size_t i = 0; i < cut.shares.size(); ++i) {
    for (const auto& part : cut.shares[i].parts) run_piece(placement[i], launch, cut, part);
  }
  return conclude(launch_effects(cut));
}

void Planner::run_piece(DeviceId device, const Launch& launch, const Cut& cut, const Cut::Part& part) {
  const auto& [worker, index, info] = cluster_.devices[device];
  auto& kernel = kernels_.at(launch.kernel);
  const auto [code, is_new] = kernel.copies.try_emplace(worker);
  if (is_new)
    steps_.add(worker, step::AddKernel{launch.kernel, *kernel.image}, {{code->second, kOneByte, true}});

  Residency::Use use{{{code->second, kOneByte}}};
  std::vector<step::Binding> places;
  if (uses_pool(device, cut)) {
    places = residency_.use_pool(device, part.footprint.arrays, use);
  } else {
    for (const auto& [array, footprint] : part.footprint.arrays) {
      residency_.use_host(worker, array, footprint, use);
      for (const auto range : footprint.touched().ranges()) places.push_back({array, range});
    }
  }
  const auto binding = [&](ArrayId array, ByteRange range) {
    const auto place = std::ranges::find_if(
        places, [&](const auto& one) { return one.array == array && one.range.contains(range); });
    return place == places.end() ? step::Binding{} : step::Binding{array, range, place->bias};
  };
  step::Run run{index, launch, part.piece};
  if (info.is_gpu()) run.variant = cut.variant;
  for (const auto& [array, range] : part.footprint.sites) run.sites.push_back(binding(array, range));
  for (const auto& argument : launch.arrays) run.arrays.push_back(binding(argument.array, argument.view));
  steps_.add(worker, std::move(run), use.accesses, std::move(use.after));
  ++statistics_.pieces;
  ++statistics_.workers[worker].pieces;
  ++statistics_.devices[device].pieces;
}

Operation Planner::access(ArrayId array, const ArrayFootprint& footprint) {
  const Effects effects{{array, footprint}};
  HostBudget::Claims claims;
  add_claims(claims, kController, effects);
  budget_.claim(claims);
  Residency::Use use;
  residency_.use_host(kController, array, footprint, use);
  return conclude(effects, std::move(use.accesses));
}

Operation Planner::fill(ArrayId array, ByteRange range, const Bytes& pattern) {
  const auto shares = apportion(array, range);
  HostBudget::Claims claims;
  for (const auto& [worker, bytes] : shares) add_claims(claims, worker, {{array, {{}, bytes, bytes}}});
  budget_.claim(claims);
  for (const auto& [worker, bytes] : shares) {
    Residency::Use use;
    residency_.use_host(worker, array, {{}, bytes, bytes}, use);
    steps_.add(worker, step::Fill{{array, bytes.ranges()}, range.begin, pattern}, use.accesses,
               std::move(use.after));
  }
  return conclude({{array, {{}, range, range}}});
}

Operation Planner::copy(ArrayId target, std::uint64_t target_offset, ArrayId source, ByteRange range) {
  const auto shift = target_offset - range.begin;
  const auto shares = apportion(source, range);
  HostBudget::Claims claims;
  for (const auto& [worker, bytes] : shares)
    add_claims(claims, worker, copy_effects(target, source, bytes, shift));
  budget_.claim(claims);
  for (const auto& [worker, bytes] : shares) {
    Residency::Use use;
    for (const auto& [array, footprint] : copy_effects(target, source, bytes, shift))
      residency_.use_host(worker, array, footprint, use);
    steps_.add(worker, step::Copy{{source, bytes.ranges()}, target, shift}, use.accesses,
               std::move(use.after));
  }
  return conclude(copy_effects(target, source, range, shift));
}

Operation Planner::conclude(Effects effects, std::vector<StepList::Access> accesses) {
  for (const auto& [array, footprint] : effects) {
    accesses.push_back({conclusions_[array], footprint.reads - footprint.writes});
    accesses.push_back({conclusions_[array], footprint.writes, true});
  }
  return {steps_.conclude(accesses), std::move(effects)};
}

void Planner::finish(StepId step) {
  steps_.finish(step);
  if (const auto freed = being_freed_.extract(step)) budget_.release(freed.mapped());
}

std::map<ArrayId, Region> Planner::lose(WorkerId worker) {
  std::erase(living_, worker);
  choose_devices();
  return residency_.lose(worker);
}

Statistics Planner::statistics() const {
  auto statistics = statistics_;
  for (const auto worker : cluster_.workers.ids())
    statistics.workers[worker].peak_host_bytes = budget_.peak_bytes(residency_.host_of(worker));
  for (const auto id : cluster_.devices.ids()) {
    const auto& seat = cluster_.devices[id];
    statistics.devices[id].peak_bytes = seat.info.capacity == kUnlimited
                                            ? statistics.workers[seat.worker].peak_host_bytes
                                            : residency_.pool(id).peak_bytes();
  }
  return statistics;
}

}  // namespace outspan

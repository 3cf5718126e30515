#include "plan/planner.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/host_copies.hpp"

namespace outspan {
namespace {

constexpr ByteRange kOneByte{0, 1};
/// A pool grows by this much beyond its need, or doubles if that is less, so that it seldom has to ask.
constexpr std::uint64_t kMostSpareBytes = 256 << 20;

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

step::Binding binding_in(const std::vector<step::Binding>& places, ArrayId array, ByteRange range) {
  const auto place = std::ranges::find_if(
      places, [&](const auto& one) { return one.array == array && one.range.contains(range); });
  return place == places.end() ? step::Binding{} : step::Binding{array, range, place->bias};
}

/// A kernel that fails has no say in which parts of its outputs still count, so it spoils them whole.
Effects launch_effects(const Launch& launch, const Cut& cut) {
  Effects effects;
  for (const auto& argument : launch.arrays) effects.try_emplace(argument.array);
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
    : cluster_(std::move(cluster)),
      budget_(cluster_),
      residency_(cluster_, steps_, statistics_),
      placement_(cluster_, residency_, statistics_) {
  statistics_.workers.resize(cluster_.workers.size());
  statistics_.devices.resize(cluster_.devices.size());
}

void Planner::add_array(ArrayId array, std::uint64_t bytes, std::uint64_t base, bool is_in_file) {
  residency_.add_array(array, bytes, base, is_in_file);
}

Operation Planner::free_array(ArrayId array) {
  residency_.free_array(array);
  placement_.policy().forget(array);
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

bool Planner::uses_pool(DeviceId device, const Cut& cut) const {
  return cluster_.devices[device].info.capacity != kUnlimited && !cut.shortfall;
}

/// Memory is had before any step counts on it, so a GPU that has run out never makes a step fail.
void Planner::require_room(DeviceId device, const Cut::Share& share, const HostBudget::Claims& claims) {
  const auto& pool = residency_.pool(device);
  if (pool.bytes() == pool.capacity()) return;
  Pool::Wanted wanted;
  for (const auto& part : share.parts) Residency::list_slices(part.footprint.arrays, wanted);
  const auto needed = pool.bytes_to_hold(wanted);
  if (needed <= pool.bytes()) return;
  budget_.check(claims);  // No pool grows for an operation that will be refused.
  throw NeedsRoom(device, needed);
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
  placement_.choose_devices();
}

bool Planner::restore_capacities() {
  bool had_shrunk = false;
  for (const auto id : cluster_.devices.ids()) {
    auto& pool = residency_.pool(id);
    had_shrunk |= pool.capacity() < cluster_.devices[id].info.capacity;
    pool.set_capacity(cluster_.devices[id].info.capacity);
  }
  placement_.choose_devices();
  return had_shrunk;
}

Operation Planner::inspect(const std::string& binary, const std::string& symbol) {
  const auto gpu = std::ranges::find_if(placement_.devices(),
                                        [this](DeviceId id) { return cluster_.devices[id].info.is_gpu(); });
  if (gpu == placement_.devices().end()) throw WorkerError("Every worker with a GPU is lost. Connect again.");
  const auto& seat = cluster_.devices[*gpu];
  steps_.add(seat.worker, step::Inspect{seat.index, binary, symbol}, {});
  return conclude({});
}

void Planner::add_claims(HostBudget::Claims& claims, WorkerId process, const Effects& footprints) const {
  for (const auto& [array, footprint] : footprints) {
    claims[residency_.host_of(process)][array].add(footprint.touched());
    claims[kController][array].add(residency_.in_file(array, footprint.needed()));
  }
}

Operation Planner::launch(const Launch& launch, const Cut& cut) {
  const auto& kernel = kernels_.at(launch.kernel);
  const auto seating = kernel.image->is_binary
                           ? placement_.for_binary(launch, cut, kernel.image->name, kernel.home)
                           : placement_.for_launch(launch, cut);
  const auto& devices = seating.devices;
  HostBudget::Claims claims;
  for (std::size_t i = 0; i < cut.shares.size(); ++i)
    add_claims(claims, cluster_.devices[devices.at(i)].worker, cut.shares[i].total);
  for (std::size_t i = 0; i < cut.shares.size(); ++i) {
    if (uses_pool(devices[i], cut)) require_room(devices[i], cut.shares[i], claims);
  }
  budget_.claim(claims);
  placement_.confirm(seating);
  ++statistics_.launches;
  for (std::size_t i = 0; i < cut.shares.size(); ++i) {
    for (const auto& part : cut.shares[i].parts) run_piece(devices[i], launch, cut, part);
  }
  // Text comes out in launch order, so whoever has waited for this launch must have waited for that too.
  std::vector<StepList::Access> accesses;
  if (kernel.image->prints) accesses.push_back({printed_, kOneByte, true});
  return conclude(launch_effects(launch, cut), std::move(accesses));
}

void Planner::run_piece(DeviceId device, const Launch& launch, const Cut& cut, const Cut::Part& part) {
  const auto& [worker, index, info] = cluster_.devices[device];
  auto& kernel = kernels_.at(launch.kernel);
  const auto [code, is_new] = kernel.copies.try_emplace(worker);
  if (is_new)
    steps_.add(worker, step::AddKernel{launch.kernel, *kernel.image}, {{code->second, kOneByte, true}});

  if (kernel.image->is_binary) kernel.home = device;
  Residency::Use use{{{code->second, kOneByte, kernel.image->is_binary}}};
  std::vector<step::Binding> places;
  if (uses_pool(device, cut)) {
    places = residency_.use_pool(device, part.footprint.arrays, use);
  } else {
    for (const auto& [array, footprint] : part.footprint.arrays) {
      residency_.use_host(worker, array, footprint, use);
      for (const auto range : footprint.touched().ranges()) places.push_back({array, range});
    }
  }
  step::Run run{index, launch, part.piece};
  if (info.is_gpu()) run.variant = cut.variant;
  run.prints = kernel.image->prints;
  for (const auto& [array, range] : part.footprint.sites)
    run.sites.push_back(binding_in(places, array, range));
  for (const auto& argument : launch.arrays)
    run.arrays.push_back(binding_in(places, argument.array, argument.view));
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
  placement_.policy().use_on_host(array, !footprint.writes.empty());
  Residency::Use use;
  residency_.use_host(kController, array, footprint, use);
  return conclude(effects, std::move(use.accesses));
}

Operation Planner::distribute(ArrayId array, ByteRange range) {
  const ArrayFootprint footprint{.reads = range};
  HostBudget::Claims claims;
  for (const auto worker : placement_.workers()) add_claims(claims, worker, {{array, footprint}});
  budget_.claim(claims);
  placement_.policy().distribute(array);
  for (const auto worker : placement_.workers()) {
    Residency::Use unused;
    residency_.use_host(worker, array, footprint, unused);
  }
  return conclude({{array, footprint}});
}

Operation Planner::fill(ArrayId array, ByteRange range, const Bytes& pattern) {
  auto shares = placement_.apportion(array, range);
  HostBudget::Claims claims;
  std::map<DeviceId, Region> in_pools;
  const auto word = repeated_word(pattern, range.begin);
  Region rest(range);
  for (const auto device : word ? placement_.devices() : std::vector<DeviceId>()) {
    const auto& bytes = in_pools[device] =
        residency_.spanned_by(device, array, rest, has_equal_bytes(*word) ? 1 : sizeof *word);
    rest.remove(bytes);
    add_claims(claims, cluster_.devices[device].worker, {{array, {{}, bytes, bytes}}});
  }
  for (auto& [worker, bytes] : shares) bytes = bytes & rest;
  std::erase_if(shares, [](const auto& share) { return share.second.empty(); });
  for (const auto& [worker, bytes] : shares) add_claims(claims, worker, {{array, {{}, bytes, bytes}}});
  budget_.claim(claims);
  placement_.policy().use_on_host(array, true);
  for (const auto& [device, bytes] : in_pools) residency_.fill_in_pool(device, array, bytes, *word);
  for (const auto& [worker, bytes] : shares) {
    Residency::Use use;
    residency_.use_host(worker, array, {{}, bytes, bytes}, use);
    steps_.add(worker, step::Fill{{array, bytes.ranges()}, range.begin, pattern}, use.accesses,
               std::move(use.after));
  }
  return conclude({{array, {{}, range, range}}});
}

void Planner::copy_in_pool(DeviceId device, ArrayId target, ArrayId source, ByteRange range,
                           std::uint64_t shift) {
  const auto& seat = cluster_.devices[device];
  const auto effects = copy_effects(target, source, range, shift);
  HostBudget::Claims claims;
  add_claims(claims, seat.worker, effects);
  require_room(device, {{{.footprint = {.arrays = effects}}}}, claims);
  budget_.claim(claims);
  Residency::Use use;
  const auto places = residency_.use_pool(device, effects, use);
  const ByteRange moved{range.begin + shift, range.end + shift};
  steps_.add(seat.worker,
             step::Move{{target, {moved}},
                        {seat.index, *binding_in(places, source, range).bias - shift},
                        {seat.index, *binding_in(places, target, moved).bias}},
             use.accesses);
}

Operation Planner::copy(ArrayId target, std::uint64_t target_offset, ArrayId source, ByteRange range) {
  const auto shift = target_offset - range.begin;
  if (const auto device = placement_.for_copy(source, range)) {
    copy_in_pool(*device, target, source, range, shift);
    placement_.policy().use_on_host(target, true);
    return conclude(copy_effects(target, source, range, shift));
  }
  const auto shares = placement_.apportion(source, range);
  HostBudget::Claims claims;
  for (const auto& [worker, bytes] : shares)
    add_claims(claims, worker, copy_effects(target, source, bytes, shift));
  budget_.claim(claims);
  placement_.policy().use_on_host(target, true);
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

std::uint64_t Planner::free_bytes(DeviceId device) const {
  const auto& seat = cluster_.devices[device];
  if (seat.info.capacity == kUnlimited) {
    const auto all = cluster_.workers[seat.worker].host_bytes;
    return all - std::min(all, budget_.bytes(residency_.host_of(seat.worker)));
  }
  auto bytes = residency_.pool(device).capacity();
  for (const auto& slice : residency_.pool(device).slices()) bytes -= slice.space.size();
  return bytes;
}

std::map<ArrayId, Region> Planner::lose(WorkerId worker) {
  placement_.lose(worker);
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

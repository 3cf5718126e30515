#include "plan/planner.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/host_copies.hpp"
#include "base/text.hpp"

namespace outspan {
namespace {

/// A pool grows by this much beyond its need, or doubles if that is less, so that it seldom has to ask.
constexpr std::uint64_t kMostSpareBytes = 256 << 20;

Region shifted(const Region& bytes, std::uint64_t shift) {
  Region result;
  for (auto strip : bytes.strips()) {
    strip.begin += static_cast<std::int64_t>(shift);
    result.add_strip(strip);
  }
  return result;
}

Effects copy_effects(ArrayId target, ArrayId source, const Region& bytes, std::uint64_t shift) {
  Effects effects;
  effects[source].reads = bytes;
  effects[target].writes = effects[target].overwrites = shifted(bytes, shift);
  return effects;
}

}  // namespace

Planner::Planner(Cluster cluster)
    : cluster_(std::move(cluster)),
      steps_(cluster_.is_serial),
      budget_(cluster_),
      residency_(cluster_, budget_, steps_, statistics_),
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
  budget_.release(array);
  being_freed_.insert(operation.steps.back().id);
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
  return (cluster_.devices[device].info.capacity != kUnlimited || cut.needs_pool) && !cut.shortfall;
}

/// Memory is had before any step counts on it, so a GPU that has run out never makes a step fail.
void Planner::require_room(DeviceId device, const Pool::Wanted& wanted, const HostBudget::Claims& claims) {
  const auto& pool = residency_.pool(device);
  if (!pool.can_grow()) return;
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
    if (!cluster_.devices[id].info.is_gpu()) continue;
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

Operation Planner::reserve(const NeedsDisk& need) {
  residency_.reserve(need);
  return conclude({});
}

void Planner::add_claims(HostBudget::Claims& claims, WorkerId process, const Effects& footprints) const {
  for (const auto& [array, footprint] : footprints) residency_.add_claims(claims, process, array, footprint);
}

StepId Planner::on_host(WorkerId process, step::Action action, const Residency::HostUses& uses) {
  Residency::Use use;
  residency_.use_host(process, uses, use);
  return steps_.add(process, std::move(action), use.accesses, std::move(use.after));
}

void Planner::check_access(ArrayId array, const ArrayFootprint& footprint) {
  HostBudget::Claims claims;
  residency_.add_claims(claims, kController, array, footprint);
  budget_.check(claims);
}

Operation Planner::use_in_controller(const Residency::HostUse& use) {
  Residency::Use own;
  residency_.use_host(kController, {use}, own);
  return conclude({{use.array, use.footprint}}, std::move(own.accesses));
}

void Planner::claim_in_controller(ArrayId array, const ArrayFootprint& footprint) {
  HostBudget::Claims claims;
  residency_.add_claims(claims, kController, array, footprint);
  budget_.claim(claims);
}

Operation Planner::access(ArrayId array, const ArrayFootprint& footprint) {
  claim_in_controller(array, footprint);
  placement_.policy().use_on_host(array, !footprint.writes.empty());
  return use_in_controller({array, footprint});
}

Operation Planner::pin(ArrayId array, const ArrayFootprint& footprint, bool is_lazy) {
  const auto needed = residency_.bytes_to_hold(kController, {{array, footprint}});
  if (needed > cluster_.controller_bytes) {
    throw CapacityError(fmt::format(
        "What the program has mapped, or has the address of, must stay in memory. That would take {}, but "
        "host_memory is {}. Map a slice at a time, free such arrays, or raise host_memory.",
        format_bytes(needed), format_bytes(cluster_.controller_bytes)));
  }
  claim_in_controller(array, footprint);
  placement_.policy().use_on_host(array, !footprint.writes.empty());
  const auto bytes = footprint.touched();
  const bool mostly_moves = residency_.in_memory(kController, array, bytes).bytes() < bytes.bytes() / 2;
  auto operation = use_in_controller({array, footprint, !is_lazy || mostly_moves});
  residency_.pin(array, bytes);
  return operation;
}

Operation Planner::rewrite_pinned(ArrayId array, const Region& bytes) {
  return {use_in_controller({array, {{}, bytes, bytes}, false}).steps};
}

Operation Planner::keep(ArrayId array, const Region& bytes) {
  const ArrayFootprint footprint{.reads = bytes};
  claim_in_controller(array, footprint);
  return {use_in_controller({array, footprint}).steps};
}

Operation Planner::distribute(ArrayId array, ByteRange range) {
  const ArrayFootprint footprint{.reads = range};
  HostBudget::Claims claims;
  for (const auto worker : placement_.workers()) residency_.add_claims(claims, worker, array, footprint);
  budget_.claim(claims);
  placement_.policy().distribute(array);
  for (const auto worker : placement_.workers()) {
    Residency::Use unused;
    for (const auto& window : residency_.in_windows(worker, range))
      residency_.use_host(worker, {{array, {.reads = window}}}, unused);
  }
  return conclude({{array, footprint}});
}

void Planner::fill_on_host(WorkerId worker, ArrayId array, const Region& bytes, std::uint64_t origin,
                           const Bytes& pattern) {
  for (const auto& window : residency_.in_windows(worker, bytes))
    on_host(worker, step::Fill{{array, window.strips()}, origin, pattern}, {{array, {{}, window, window}}});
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
  for (const auto& [worker, bytes] : shares) fill_on_host(worker, array, bytes, range.begin, pattern);
  return conclude({{array, {{}, range, range}}});
}

void Planner::copy_in_pool(DeviceId device, ArrayId target, ArrayId source, ByteRange range,
                           std::uint64_t shift) {
  const auto& seat = cluster_.devices[device];
  const auto effects = copy_effects(target, source, range, shift);
  HostBudget::Claims claims;
  add_claims(claims, seat.worker, effects);
  const ByteRange moved{range.begin + shift, range.end + shift};
  const Pool::Wanted wanted{{source, Strip::of(range), {.reads = range}},
                            {target, Strip::of(moved), {{}, moved, moved}}};
  require_room(device, wanted, claims);
  budget_.claim(claims);
  Residency::Use use;
  const auto places = residency_.use_pool(device, wanted, use);
  steps_.add(seat.worker,
             step::Move{{target, {Strip::of(moved)}}, {seat.index, places[0].bias - shift}, places[1]},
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
    for (const auto& window : residency_.in_windows(worker, bytes)) {
      const auto effects = copy_effects(target, source, window, shift);
      Residency::HostUses uses;
      for (const auto& [array, footprint] : effects) uses.push_back({array, footprint});
      on_host(worker, step::Copy{{source, window.strips()}, target, shift}, uses);
    }
  }
  return conclude(copy_effects(target, source, range, shift));
}

Operation Planner::conclude(Effects effects, std::vector<StepList::Access> accesses, Steps earlier) {
  for (const auto& [array, footprint] : effects) {
    accesses.push_back({conclusions_[array], footprint.reads - footprint.writes});
    accesses.push_back({conclusions_[array], footprint.writes, true});
    forget_summaries(array, footprint.writes.hull());
  }
  return {steps_.conclude(accesses, std::move(earlier)), std::move(effects)};
}

void Planner::succeed(const Step& step) {
  if (const auto* reservation = std::get_if<step::Reserve>(&step.action)) {
    for (const auto& [array, pages] : reservation->parts) {
      if (residency_.has_array(array)) budget_.reserved(step.executor, array, Region::of(pages));
    }
  } else if (const auto* input = std::get_if<step::OpenInput>(&step.action)) {
    if (residency_.has_array(input->array)) residency_.share_file(step.executor, input->array);
  } else if (const auto* output = std::get_if<step::OpenOutput>(&step.action)) {
    if (const auto found = writers_.find(output->file); found != writers_.end())
      found->second.push_back(step.executor);
  }
}

void Planner::finish(StepId step) {
  steps_.finish(step);
  being_freed_.erase(step);
  placement_.balancer().finish(step);
}

std::uint64_t Planner::free_bytes(DeviceId device) const {
  const auto& seat = cluster_.devices[device];
  if (seat.info.capacity == kUnlimited) {
    const auto all = cluster_.workers[seat.worker].host_bytes;
    return all - std::min(all, residency_.cache(seat.worker).bytes());
  }
  return residency_.pool(device).capacity() - residency_.pool(device).used_bytes();
}

std::map<ArrayId, Region> Planner::lose(WorkerId worker) {
  placement_.lose(worker);
  summaries_.clear();
  for (auto& kernel : std::views::values(kernels_)) {
    kernel.copies.erase(worker);
    kernel.has_lost_home |= kernel.home && cluster_.devices[*kernel.home].worker == worker;
  }
  return residency_.lose(worker);
}

void Planner::restart(WorkerId worker, const std::vector<DeviceInfo>& devices) {
  for (const auto id : cluster_.devices_of(worker))
    cluster_.devices[id].info = devices.at(cluster_.devices[id].index);
  residency_.restart(worker);
  placement_.revive(worker);
}

Operation Planner::close_windows() {
  residency_.close_windows();
  return conclude({});
}

Statistics Planner::statistics() const {
  auto statistics = statistics_;
  for (const auto worker : cluster_.workers.ids())
    statistics.workers[worker].peak_host_bytes = residency_.cache(worker).peak_bytes();
  for (const auto id : cluster_.devices.ids()) {
    const auto& seat = cluster_.devices[id];
    statistics.devices[id].peak_bytes = seat.info.capacity == kUnlimited
                                            ? statistics.workers[seat.worker].peak_host_bytes
                                            : residency_.pool(id).peak_bytes();
  }
  return statistics;
}

}  // namespace outspan

// The planner's steps for a launch.
#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "base/error.hpp"
#include "base/text.hpp"
#include "plan/planner.hpp"
#include "plan/tailor.hpp"
#include "ptx/atomics.hpp"

namespace outspan {
namespace {

std::vector<std::map<ArrayId, ScratchArray>> assign(const Cut& cut, std::span<const ScratchArray> scratch) {
  std::vector<std::map<ArrayId, ScratchArray>> all(cut.shares.size());
  for (std::size_t i = 0; i < cut.scratch.size(); ++i) {
    const auto& [stands_for, share, bytes] = cut.scratch[i];
    for (auto& own : std::span(all).subspan(share.value_or(0), share ? 1 : all.size()))
      own[stands_for] = scratch[i];
  }
  return all;
}

ArrayId in_use(ArrayId array, const std::map<ArrayId, ScratchArray>& stand_ins) {
  const auto found = stand_ins.find(array);
  return found == stand_ins.end() ? array : found->second.id;
}

void add_slices(Pool::Wanted& wanted, const Footprint& footprint,
                const std::map<ArrayId, ScratchArray>& stand_ins) {
  for (const auto& slice : footprint.slices)
    wanted.emplace_back(slice).array = in_use(slice.array, stand_ins);
}

/// A few threads in a vast range are more likely to pick at it than to use it all.
Residency::HostUses host_uses(const Launch& launch, const Footprint& footprint,
                              const std::map<ArrayId, ScratchArray>& stand_ins) {
  Residency::HostUses uses;
  for (const auto& [array, own] : footprint.arrays) {
    const auto share =
        std::max(own.reads.bytes(), own.writes.bytes()) / volume(launch.block) / volume(launch.grid);
    uses.push_back({in_use(array, stand_ins), own, share < kHugePageBytes});
  }
  return uses;
}

Launch with_state(Launch launch, const Cut& cut, const ScratchArray& state) {
  const auto& [loop, block_bytes, parameter, slot] = cut.carried;
  launch.parameters.resize(slot.offset + slot.bytes);
  std::memcpy(&launch.parameters[slot.offset], &state.base, sizeof state.base);
  launch.arrays.push_back({parameter, kCarriedState, state.base, {0, block_bytes * volume(launch.grid)}});
  return launch;
}

}  // namespace

/// A kernel that fails has no say in which parts of its outputs still count, so it spoils them whole.
Effects launch_effects(const Launch& launch, const Cut& cut) {
  Effects effects;
  for (const auto& argument : launch.arrays) effects.try_emplace(argument.array);
  for (const auto& share : cut.shares) {
    for (const auto& [array, own] : share.total) {
      if (array == kCarriedState) continue;
      effects[array].reads.add(own.reads);
      effects[array].overwrites.add(own.overwrites);
    }
  }
  for (const auto& output : cut.outputs) effects[output.array].writes.add(output.view);
  return effects;
}

Placement::Seating Planner::seat(const LaunchRequest& request) const {
  const auto& kernel = kernels_.at(request.launch.kernel);
  if (kernel.has_lost_home) {
    throw WorkerError(fmt::format(
        "The worker that held the variables of '{}' is lost. Bind the kernel again.", kernel.image->name));
  }
  return kernel.image->is_binary
             ? placement_.for_binary(request.launch, *request.cut, kernel.image->name, kernel.home)
             : placement_.for_launch(request.launch, *request.cut);
}

/// Text comes out in the order of the steps, and what a pool must grow to depends on what it holds.
bool Planner::can_wait(const LaunchRequest& request) const {
  return request.cut->pieces() > request.cut->shares.size() &&
         !kernels_.at(request.launch.kernel).image->prints &&
         std::ranges::all_of(seat(request).devices, [&](DeviceId device) {
           return uses_pool(device, *request.cut) ? !residency_.pool(device).can_grow()
                                                  : request.cut->is_for_disk;
         });
}

void Planner::require_host_room(const LaunchRequest& request, WorkerId worker, const Cut::Share& share,
                                const StandIns& stand_ins) const {
  for (const auto& part : share.parts) {
    const auto needed =
        residency_.bytes_to_hold(worker, host_uses(request.launch, part.footprint, stand_ins));
    if (needed <= cluster_.host_bytes(worker)) continue;
    const auto& [cause, cure] = request.cut->reason;
    throw CapacityError(fmt::format(
        "'{}' needs {} at once but host_memory is {}: {}. Raise host_memory, launch on slices, or {}.",
        kernels_.at(request.launch.kernel).image->name, format_bytes(needed),
        format_bytes(cluster_.host_bytes(worker)),
        cause.empty() ? "that counts whole pages, and what the program has mapped or has the address of"
                      : cause + ", so the launch cannot be split to fit",
        cause.empty() ? "let go of that" : cure));
  }
}

QueuedLaunch Planner::admit(const LaunchRequest& request) {
  const auto& cut = *request.cut;
  auto seating = seat(request);
  const auto& devices = seating.devices;
  const auto stand_ins = assign(cut, request.scratch);
  HostBudget::Claims claims;
  for (std::size_t i = 0; i < cut.shares.size(); ++i) {
    const auto worker = cluster_.devices[devices.at(i)].worker;
    for (const auto& [array, own] : cut.shares[i].total) {
      if (array != kCarriedState) residency_.add_claims(claims, worker, array, own);
      if (stand_ins[i].contains(array)) residency_.add_claims(claims, worker, stand_ins[i].at(array).id, own);
    }
  }
  for (std::size_t i = 0; i < cut.shares.size(); ++i) {
    const auto worker = cluster_.devices[devices[i]].worker;
    if (!uses_pool(devices[i], cut) && budget_.is_tight(cluster_.host_of(worker), claims))
      require_host_room(request, worker, cut.shares[i], stand_ins[i]);
    if (!uses_pool(devices[i], cut) || !residency_.pool(devices[i]).can_grow()) continue;
    Pool::Wanted wanted;
    for (const auto& part : cut.shares[i].parts) add_slices(wanted, part.footprint, stand_ins[i]);
    require_room(devices[i], wanted, claims);
  }
  budget_.claim(claims);
  placement_.confirm(seating);
  ++statistics_.launches;
  for (const auto& output : cut.outputs) forget_summaries(output.array, output.view);
  return {request, std::move(seating.devices)};
}

std::vector<Operation> Planner::launch(std::span<const QueuedLaunch> queue) {
  const auto device = queue.front().devices.front();
  const auto room = uses_pool(device, *queue.front().cut)
                        ? residency_.pool(device).capacity()
                        : room_for_pieces(cluster_.host_bytes(cluster_.devices[device].worker));
  std::vector<Operation> operations;
  if (const auto group = leading_group(queue, room)) {
    operations = run_together(queue, *group);
  } else {
    operations.push_back(run_alone(queue.front()));
  }
  for (std::size_t i = 0; i < operations.size(); ++i) watch(queue[i], operations[i]);
  note_link(queue[operations.size() - 1], operations.back().effects);
  return operations;
}

void Planner::watch(const QueuedLaunch& queued, Operation& operation) {
  const auto& cut = *queued.cut;
  if (cut.shares.size() == 1 || cut.shares.size() != placement_.devices().size() ||
      cut.weights != placement_.balancer().weights() || placement_.policy().is_named())
    return;
  std::uint64_t bytes = 0;
  for (const auto& [array, own] : operation.effects) bytes += own.touched().bytes();
  placement_.balancer().watch(operation.steps, bytes);
}

std::vector<Operation> Planner::run_together(std::span<const QueuedLaunch> queue, const Group& group) {
  const auto& [cuts, stops] = group;
  const auto& devices = queue.front().devices;
  std::vector<Itinerary> itineraries(devices.size());
  for (const auto& stop : stops) itineraries[stop.share].add(*stop.part);
  std::vector<std::vector<StandIns>> stand_ins;
  for (std::size_t i = 0; i < cuts.size(); ++i) stand_ins.push_back(assign(*cuts[i], queue[i].scratch));

  std::vector<Steps> steps(cuts.size());
  for (const auto& [i, share, part, time] : stops) {
    run_piece(devices[share], queue[i].launch, *cuts[i], itineraries[share], stand_ins[i][share]);
    itineraries[share].advance();
    steps_.move_to(steps[i]);
  }
  std::vector<Operation> operations;
  for (std::size_t i = 0; i < cuts.size(); ++i)
    operations.push_back(conclude(launch_effects(queue[i].launch, *cuts[i]), {}, std::move(steps[i])));
  return operations;
}

Operation Planner::run_alone(const QueuedLaunch& queued) {
  const auto& launch = queued.launch;
  const auto& cut = *queued.cut;
  const auto stand_ins = assign(cut, queued.scratch);
  for (std::size_t i = 0; i < cut.shares.size(); ++i)
    run_share(queued.devices[i], launch, cut, cut.shares[i], stand_ins[i]);
  // Text comes out in launch order, so whoever has waited for this launch must have waited for that too.
  std::vector<StepList::Access> accesses;
  if (kernels_.at(launch.kernel).image->prints) accesses.push_back({printed_, kOneByte, true});
  return conclude(launch_effects(launch, cut), std::move(accesses));
}

/// A private copy is combined where it was made, so that only the array's own bytes travel.
void Planner::run_share(DeviceId device, const Launch& launch, const Cut& cut, const Cut::Share& share,
                        const StandIns& stand_ins) {
  const auto worker = cluster_.devices[device].worker;
  const auto bytes_of = [&](const Reduction& one) { return share.total.at(one.array).writes & one.range; };
  for (const auto& reduction : share.private_copies) {
    const auto neutral = ptx::neutral_element(reduction.operation, reduction.bytes).value_or(0);
    Bytes pattern(reduction.bytes);
    std::memcpy(pattern.data(), &neutral, pattern.size());
    if (neutral != 0 && !bytes_of(reduction).empty())
      fill_on_host(worker, stand_ins.at(reduction.array).id, bytes_of(reduction), 0, pattern);
  }
  const bool keeps_order = kernels_.at(launch.kernel).image->prints;
  const auto held = [&](ArrayId array, const Region& bytes) {
    return uses_pool(device, cut) ? residency_.pool(device).held(array, bytes)
                                  : residency_.in_memory(worker, array, bytes);
  };
  Itinerary itinerary(share, held, keeps_order);
  if (!itinerary.can_turn()) {
    const auto arrays = std::views::keys(share.total);
    residency_.cache(worker).expect_cycle({arrays.begin(), arrays.end()});
  }
  for (; !itinerary.is_over(); itinerary.advance()) run_piece(device, launch, cut, itinerary, stand_ins);
  residency_.cache(worker).expect_cycle({});
  for (const auto& reduction : share.private_copies)
    combine(worker, reduction, bytes_of(reduction), stand_ins.at(reduction.array).id);
}

void Planner::combine(WorkerId worker, const Reduction& reduction, const Region& bytes, ArrayId copy) {
  for (const auto& window : residency_.in_windows(worker, bytes)) {
    on_host(worker,
            step::Combine{{reduction.array, window.strips()}, copy, reduction.operation, reduction.bytes},
            {{copy, {.reads = window}}, {reduction.array, {window, window}}});
  }
}

void Planner::use_code(WorkerId worker, KernelId id, Residency::Use& use) {
  auto& kernel = kernels_.at(id);
  const auto [code, is_new] = kernel.copies.try_emplace(worker);
  if (is_new) steps_.add(worker, step::AddKernel{id, *kernel.image}, {{code->second, kOneByte, true}});
  use.accesses.push_back({code->second, kOneByte, kernel.image->is_binary});
}

std::vector<step::Place> Planner::stage(DeviceId device, const Launch& launch, const Cut& cut,
                                        const Footprint& footprint, const StandIns& stand_ins,
                                        const Pool::NextUse& next_use, Residency::Use& use) {
  if (uses_pool(device, cut)) {
    if (stand_ins.empty()) return residency_.use_pool(device, footprint.slices, use, next_use);
    Pool::Wanted wanted;
    add_slices(wanted, footprint, stand_ins);
    return residency_.use_pool(device, wanted, use, next_use);
  }
  const auto& seat = cluster_.devices[device];
  const auto uses = host_uses(launch, footprint, stand_ins);
  residency_.use_host(seat.worker, uses, use);
  for (const auto& own : uses) {
    if (seat.info.is_gpu()) residency_.note_locked(seat.worker, own.array);
  }
  return {};
}

step::Run Planner::run_order(DeviceId device, const Launch& launch, const Cut& cut, const Cut::Part& part,
                             const std::vector<step::Place>& places, const StandIns& stand_ins) const {
  const auto& seat = cluster_.devices[device];
  const auto& footprint = part.footprint;
  step::Run run{seat.index,
                footprint.carries_state() ? with_state(launch, cut, stand_ins.at(kCarriedState)) : launch,
                part.piece};
  const auto bind = [&](const Footprint::Reach& reach) -> step::Binding {
    if (reach.range.empty()) return {};
    const auto array = footprint.slices[reach.slice].array;
    return {in_use(array, stand_ins), reach.range,
            std::ranges::find(run.launch.arrays, array, &ArrayArgument::array)->base,
            places.empty() ? std::nullopt : std::optional(places[reach.slice])};
  };
  run.sites.resize(footprint.sites.size());
  run.arrays.resize(footprint.arguments.size());
  std::ranges::transform(footprint.sites, run.sites.begin(), bind);
  std::ranges::transform(footprint.arguments, run.arrays.begin(), bind);
  run.variant = variant_for(cut, part, run.sites, seat.info.is_gpu());
  run.prints = kernels_.at(launch.kernel).image->prints;
  return run;
}

void Planner::count_pieces(DeviceId device, std::uint64_t count) {
  statistics_.pieces += count;
  statistics_.workers[cluster_.devices[device].worker].pieces += count;
  statistics_.devices[device].pieces += count;
}

void Planner::run_piece(DeviceId device, const Launch& launch, const Cut& cut, const Itinerary& itinerary,
                        const StandIns& stand_ins) {
  const auto worker = cluster_.devices[device].worker;
  const auto& part = itinerary.part();
  const auto& footprint = part.footprint;
  if (auto& kernel = kernels_.at(launch.kernel); kernel.image->is_binary) kernel.home = device;
  Residency::Use use;
  use_code(worker, launch.kernel, use);
  const auto places = stage(
      device, launch, cut, footprint, stand_ins,
      [&](const Slice& slice) { return itinerary.next_use(slice); }, use);
  steps_.add(worker, run_order(device, launch, cut, part, places, stand_ins), use.accesses,
             std::move(use.after));
  if (footprint.carries_state() && part.piece.trips().end == Piece::kEndless)
    residency_.invalidate(stand_ins.at(kCarriedState).id, footprint.arrays.at(kCarriedState).reads);
  count_pieces(device, 1);
}

}  // namespace outspan

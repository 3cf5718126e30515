#include "plan/residency.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/host_copies.hpp"
#include "plan/cut_limits.hpp"

namespace outspan {
namespace {

constexpr std::uint32_t kPoison = 0xa5a5a5a5;

ByteRange whole_units(ByteRange range, std::uint64_t unit) {
  return range.clipped_to({round_up(range.begin, unit), range.end / unit * unit});
}

/// Between processes each row is a transfer of its own, which costs more than a small gap would.
Region with_short_rows_joined(Region bytes) {
  constexpr std::uint64_t kShortRow = 64;
  for (const auto& strip : bytes.strips()) {
    if (strip.rows > 1 && strip.width < kShortRow && strip.pitch <= kPageBytes) bytes.add(strip.hull());
  }
  return bytes;
}

}  // namespace

Residency::Residency(const Cluster& cluster, StepList& steps, Statistics& statistics)
    : cluster_(cluster), steps_(steps), statistics_(statistics), is_lost_(cluster.workers.size()) {
  for (const auto& seat : cluster.devices)
    pools_.emplace_back(seat.info.pool_bytes, seat.info.capacity, seat.info.is_gpu() ? kGpuDepth : kCpuDepth);
}

void Residency::add_array(ArrayId array, std::uint64_t bytes, std::uint64_t base, bool is_in_file) {
  auto& state = arrays_[array] = {bytes, base};
  (is_in_file ? state.in_file : state.pristine) = ByteRange{0, bytes};
  state.copies[kController].valid = state.pristine;
  for (const auto worker : cluster_.workers.ids()) {
    state.copies[worker].valid = host_of(worker) == worker && !is_lost_[worker] ? state.pristine : Region();
  }
}

void Residency::free_array(ArrayId array) {
  auto& state = arrays_.at(array);
  for (auto& pool : pools_) {
    for (auto slice = pool.slices().begin(); slice != pool.slices().end();) {
      const auto& candidate = *slice++;
      if (candidate.array == array) pool.remove(candidate);
    }
  }
  for (auto& [process, copy] : state.copies) {  // The controller comes last.
    if (process != kController && !copy.declared) continue;
    auto after = declaration(process, array);
    if (copy.exposed) after.push_back(*copy.exposed);
    steps_.add(process, step::Release{array},
               {{host_copy(process, array).history, ByteRange{0, state.bytes}, true}}, std::move(after));
  }
  arrays_.erase(array);
}

Region Residency::held_only_by(WorkerId worker, ArrayId array, const Region& bytes) const {
  const auto& copies = arrays_.at(array).copies;
  auto held = bytes & copies.at(worker).valid;
  for (const auto& [process, copy] : copies) {
    if (process != worker && !held.empty()) held = held - copy.valid;
  }
  for (const auto device : pools_.ids()) {
    if (cluster_.devices[device].worker != worker) continue;
    for (const auto& slice : pools_[device].slices()) {
      if (slice.array == array) held.add(bytes & slice.dirty);
    }
  }
  return held;
}

std::vector<StepId> Residency::declaration(WorkerId process, ArrayId array) {
  if (process == kController) return {};
  auto& state = arrays_.at(array);
  auto& declared = state.copies.at(process).declared;
  if (!declared) declared = steps_.add(process, step::Declare{array, state.bytes, state.base}, {});
  return {*declared};
}

StepId Residency::exposure(WorkerId process, ArrayId array) {
  auto& exposed = host_copy(process, array).exposed;
  if (!exposed) exposed = steps_.add(process, step::Expose{array}, {}, declaration(process, array));
  return *exposed;
}

void Residency::transfer(WorkerId from, WorkerId to, ArrayId array, const Region& bytes) {
  // Workers do the moving, so the other side needs to be exposed, unless the worker maps it.
  const auto [mover, other] = to == kController ? std::pair(from, to) : std::pair(to, from);
  auto after = declaration(mover, array);
  if (other != kController || !cluster_.workers[mover].is_local) after.push_back(exposure(other, array));
  const step::Part part{array, bytes.strips()};
  steps_.add(mover, to == kController ? step::Action(step::Deliver{part}) : step::Fetch{part, from},
             {{host_copy(from, array).history, bytes}, {host_copy(to, array).history, bytes, true}},
             std::move(after));
  host_copy(to, array).valid.add(bytes);
  (to == kController     ? statistics_.bytes_to_controller
   : from == kController ? statistics_.bytes_from_controller
                         : statistics_.bytes_between_workers) += bytes.bytes();
}

void Residency::bring_to_host(WorkerId process, ArrayId array, const Region& bytes) {
  auto& state = arrays_.at(array);
  const auto& valid = host_copy(process, array).valid;
  const auto missing = bytes - valid;
  if (missing.empty()) return;
  for (const auto device : pools_.ids()) {
    for (auto& slice : pools_[device].slices()) {
      if (slice.array == array) download(device, slice, missing & slice.dirty);
    }
  }
  if (const auto unread = in_file(array, missing); !unread.empty()) {
    auto& copy = state.copies.at(kController);
    steps_.add(kController, step::ReadFile{{array, unread.strips()}}, {{copy.history, unread, true}});
    copy.valid.add(unread);
    state.in_file.remove(unread);
    statistics_.bytes_from_files += unread.bytes();
  }
  for (auto source = state.copies.rbegin(); source != state.copies.rend();
       ++source) {  // The controller first.
    const auto part = (with_short_rows_joined(missing - valid) - valid) & source->second.valid;
    if (!part.empty()) transfer(source->first, host_of(process), array, part);
  }
  if (!(missing - valid).empty())
    throw InternalError("The planner lost track of some bytes. Please report it.");
}

void Residency::download(DeviceId device, Slice& slice, const Region& bytes) {
  if (bytes.empty()) return;
  const auto& seat = cluster_.devices[device];
  auto& copy = host_copy(seat.worker, slice.array);
  steps_.add(seat.worker, step::Download{{slice.array, bytes.strips()}, slice.place(seat.index)},
             {{pools_[device].history(), slice.in_pool(bytes)}, {copy.history, bytes, true}},
             declaration(seat.worker, slice.array));
  statistics_.bytes_from_device += bytes.bytes();
  copy.valid.add(bytes);
  slice.dirty = slice.dirty - bytes;
}

void Residency::clear(DeviceId device, const Region& space, std::uint32_t word) {
  const auto& seat = cluster_.devices[device];
  if (!space.empty())
    steps_.add(seat.worker, step::Clear{seat.index, space.ranges(), word},
               {{pools_[device].history(), space, true}});
}

/// Copies straight from other slices that the device can reach: what the host lacks, and large parts of the
/// device's own. Returns the rest.
/// Strips go by way of the host, as a GPU may refuse to copy them with any pitch but its own.
Region Residency::gather(DeviceId device, Slice& slice, Region bytes) {
  const auto& seat = cluster_.devices[device];
  if (!slice.is_plain()) return bytes;
  const auto take_from = [&](DeviceId source) {
    for (const auto& other : pools_[source].slices()) {
      if (other.array != slice.array || !other.is_plain()) continue;
      auto part = bytes & other.valid;
      if (!part.empty() && (source != device || !other.shares_much_with(slice.shape)))
        part.remove(host_copy(seat.worker, slice.array).valid);
      if (part.empty() || part.has_strips()) continue;
      steps_.add(seat.worker,
                 step::Move{{slice.array, part.strips()},
                            other.place(cluster_.devices[source].index),
                            slice.place(seat.index)},
                 {{pools_[source].history(), other.in_pool(part)},
                  {pools_[device].history(), slice.in_pool(part), true}});
      if (source != device) statistics_.bytes_between_devices += part.bytes();
      bytes.remove(part);
    }
  };
  take_from(device);
  for (const auto peer : seat.info.peers) take_from(DeviceId{raw(device) - seat.index + peer});
  return bytes;
}

void Residency::upload(DeviceId device, Slice& slice, const Region& bytes) {
  if (bytes.empty()) return;
  const auto& seat = cluster_.devices[device];
  auto zeroes = bytes & arrays_.at(slice.array).pristine;
  // Clearing takes the gaps between rows with it.
  if (zeroes.has_strips() && !slice.valid.empty()) zeroes = {};
  clear(device, slice.in_pool(zeroes), 0);
  if (const auto data = gather(device, slice, bytes - zeroes); !data.empty()) {
    bring_to_host(seat.worker, slice.array, data);
    steps_.add(seat.worker, step::Upload{{slice.array, data.strips()}, slice.place(seat.index)},
               {{host_copy(seat.worker, slice.array).history, data},
                {pools_[device].history(), slice.in_pool(data), true}},
               declaration(seat.worker, slice.array));
    statistics_.bytes_to_device += data.bytes();
  }
  slice.valid.add(bytes);
}

void Residency::evict(DeviceId device, Slice& slice) {
  download(device, slice, Region(slice.dirty));
  pools_[device].remove(slice);
}

std::vector<Slice*> Residency::make_room(DeviceId device, const Pool::Wanted& wanted,
                                         const Pool::NextUse& next_use) {
  auto& pool = pools_[device];
  pool.begin_turn();
  std::vector<Slice*> slices(wanted.size());
  std::ranges::transform(wanted, slices.begin(), [&](const auto& part) { return pool.find(part); });
  for (auto missing = std::ranges::find(slices, nullptr); missing != slices.end();
       missing = std::ranges::find(slices, nullptr)) {
    if (auto* slice = pool.allocate(wanted[static_cast<std::size_t>(missing - slices.begin())])) {
      if (cluster_.poisons_pools) clear(device, slice->space, kPoison);
      *missing = slice;
    } else if (pool.remove_empty()) {
      continue;
    } else if (pool.slices().empty()) {
      throw InternalError("A piece does not fit the device that it was cut for. Please report it.");
    } else if (auto* victim = pool.victim(next_use)) {
      evict(device, *victim);
    } else {  // The piece's own slices are in the way. Laid end to end they fit.
      while (!pool.slices().empty()) evict(device, pool.slices().front());
      std::ranges::fill(slices, nullptr);
    }
  }
  return slices;
}

void Residency::invalidate(ArrayId array, const Region& bytes) {
  if (bytes.empty()) return;
  auto& state = arrays_.at(array);
  state.pristine.remove(bytes);
  state.in_file.remove(bytes);
  for (auto& [process, copy] : state.copies) copy.valid.remove(bytes);
  for (auto& pool : pools_) {
    for (auto& slice : pool.slices()) {
      if (slice.array != array) continue;
      slice.valid.remove(bytes);
      slice.dirty.remove(bytes);
    }
  }
}

void Residency::overwrite(Slice& slice, const Region& bytes) {
  invalidate(slice.array, bytes);
  slice.valid.add(bytes);
  slice.dirty.add(bytes);
}

Region Residency::spanned_by(DeviceId device, ArrayId array, const Region& bytes, std::uint64_t unit) const {
  Region spanned;
  for (const auto& slice : pools_[device].slices()) {
    if (slice.array != array || !slice.is_plain()) continue;
    for (const auto range : (Region(slice.shape.hull()) & bytes).ranges())
      spanned.add(whole_units(range, unit));
  }
  return spanned;
}

void Residency::fill_in_pool(DeviceId device, ArrayId array, Region bytes, std::uint32_t word) {
  for (auto& slice : std::views::reverse(pools_[device].slices())) {  // The most recently used first.
    if (slice.array != array || !slice.is_plain()) continue;
    const auto part =
        Region(whole_units(slice.shape.hull(), has_equal_bytes(word) ? 1 : sizeof word)) & bytes;
    clear(device, slice.in_pool(part), word);
    overwrite(slice, part);
    bytes.remove(part);
  }
}

void Residency::use_host(WorkerId process, ArrayId array, const ArrayFootprint& footprint, Use& use) {
  bring_to_host(process, array, footprint.needed());
  invalidate(array, footprint.writes);
  auto& copy = host_copy(process, array);
  copy.valid.add(footprint.writes);
  use.accesses.push_back({copy.history, footprint.reads - footprint.writes});
  use.accesses.push_back({copy.history, footprint.writes, true});
  std::ranges::copy(declaration(process, array), std::back_inserter(use.after));
}

std::vector<step::Place> Residency::use_pool(DeviceId device, const Pool::Wanted& wanted, Use& use,
                                             const Pool::NextUse& next_use) {
  const auto slices = make_room(device, wanted, next_use);
  std::vector<step::Place> places;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    const auto& bytes = wanted[i].bytes;
    auto& slice = *slices[i];
    upload(device, slice, bytes.needed() - slice.valid);
    overwrite(slice, bytes.writes);
    use.accesses.push_back({pools_[device].history(), slice.in_pool(bytes.reads - bytes.writes)});
    use.accesses.push_back({pools_[device].history(), slice.in_pool(bytes.writes), true});
    places.push_back(slice.place(cluster_.devices[device].index));
  }
  return places;
}

std::map<ArrayId, Region> Residency::lose(WorkerId worker) {
  std::map<ArrayId, Region> lost;
  for (auto& [array, state] : arrays_) {
    const auto bytes = held_only_by(worker, array, ByteRange{0, state.bytes});
    state.copies.at(worker).valid = {};
    state.copies.at(kController).valid.add(bytes);
    if (!bytes.empty()) lost[array] = bytes;
  }
  for (const auto device : pools_.ids()) {
    auto& pool = pools_[device];
    while (cluster_.devices[device].worker == worker && !pool.slices().empty())
      pool.remove(pool.slices().front());
  }
  is_lost_[worker] = true;
  return lost;
}

}  // namespace outspan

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

}  // namespace

Residency::Residency(const Cluster& cluster, const HostBudget& budget, StepList& steps,
                     Statistics& statistics)
    : cluster_(cluster), budget_(budget), steps_(steps), statistics_(statistics) {
  caches_.try_emplace(kController, cluster.controller_bytes);
  for (const auto worker : cluster.workers.ids()) caches_.try_emplace(worker, cluster.host_bytes(worker));
  for (const auto& seat : cluster.devices) pools_.push_back(empty_pool(seat));
}

Pool Residency::empty_pool(const Seat& seat) const {
  const auto& info = seat.info;
  const auto most =
      info.capacity == kUnlimited ? std::min(kSparePoolBytes, cluster_.host_bytes(seat.worker)) : kUnlimited;
  return {std::min(info.pool_bytes, most), std::min(info.capacity, most),
          info.is_gpu() ? kGpuDepth : kCpuDepth};
}

void Residency::add_array(ArrayId array, std::uint64_t bytes, std::uint64_t base, bool is_in_file) {
  auto& state = arrays_[array] = {bytes, base};
  (is_in_file ? state.in_file : state.pristine) = ByteRange{0, bytes};
  state.copies[kController].sees_file = true;
}

const Residency::HostCopy& Residency::host_copy(WorkerId process, ArrayId array) const {
  static const HostCopy kUntouched;
  const auto& copies = arrays_.at(array).copies;
  const auto found = copies.find(cluster_.host_of(process));
  return found == copies.end() ? kUntouched : found->second;
}

std::vector<WorkerId> Residency::holders(ArrayId array, const Region& bytes) const {
  return cluster_.workers.size() == 1 ? std::vector{WorkerId{}} : arrays_.at(array).directory.holders(bytes);
}

void Residency::note_holder(WorkerId process, ArrayId array, const Region& bytes) {
  if (process != kController && cluster_.workers.size() > 1) arrays_.at(array).directory.add(process, bytes);
}

void Residency::validate(WorkerId host, ArrayId array, const Region& bytes) {
  host_copy(host, array).valid.add(bytes);
  note_holder(host, array, bytes);
}

void Residency::note_level(WorkerId host) {
  if (cluster_.is_traced && cluster_.host_of(host) == host) steps_.note({host, {}, cache(host).bytes()});
}

void Residency::note_level(DeviceId device) {
  const auto& seat = cluster_.devices[device];
  if (cluster_.is_traced && pools_[device].peak_bytes() > 0)
    steps_.note({seat.worker, seat.index, pools_[device].used_bytes()});
}

void Residency::free_array(ArrayId array) {
  auto& state = arrays_.at(array);
  for (const auto device : pools_.ids()) {
    auto& pool = pools_[device];
    for (auto slice = pool.slices().begin(); slice != pool.slices().end();) {
      const auto& candidate = *slice++;
      if (candidate.array == array) pool.remove(candidate);
    }
    note_level(device);
  }
  for (auto& [process, copy] : state.copies) {  // The controller comes last.
    if (process != kController && !copy.declared) continue;
    auto after = declaration(process, array);
    for (const auto& step : {copy.exposed, copy.reserved}) {
      if (step) after.push_back(*step);
    }
    const auto release =
        steps_.add(process, step::Release{array}, {{host_copy(process, array).history, state.pages(), true}},
                   std::move(after));
    caches_.at(process).give_back(release, caches_.at(process).remove(array), steps_);
    note_level(process);
  }
  arrays_.erase(array);
}

Region Residency::held_by(WorkerId worker, ArrayId array, const Region& bytes) const {
  auto held = cluster_.host_of(worker) == worker ? bytes & host_copy(worker, array).valid : Region();
  for (const auto device : cluster_.devices_of(worker)) {
    for (const auto& slice : pools_[device].slices()) {
      if (slice.array == array) held.add(bytes & slice.dirty);
    }
  }
  return held;
}

Region Residency::held_only_by(WorkerId worker, ArrayId array, const Region& bytes) const {
  auto held = held_by(worker, array, bytes);
  held = held - host_copy(kController, array).valid;
  for (const auto other : holders(array, held)) {
    if (other != worker) held = held - host_copy(other, array).valid;
  }
  return held;
}

std::vector<StepId> Residency::declaration(WorkerId process, ArrayId array) {
  if (process == kController) return {};
  auto& state = arrays_.at(array);
  auto& declared = state.copies[process].declared;
  if (!declared) declared = steps_.add(process, step::Declare{array, state.bytes, state.base}, {});
  return {*declared};
}

void Residency::note_staging(const Seat& seat, ArrayId array) {
  auto& copy = host_copy(seat.worker, array);
  copy.may_be_locked |= seat.info.is_gpu() && !copy.was_unpinned;
}

/// The worker's host memory has been occupied for the bytes.
void Residency::download(DeviceId device, Slice& slice, const Region& bytes) {
  if (bytes.empty()) return;
  const auto& seat = cluster_.devices[device];
  auto& copy = host_copy(seat.worker, slice.array);
  steps_.add(seat.worker, step::Download{{slice.array, bytes.strips()}, slice.place(seat.index)},
             {{pools_[device].history(), slice.in_pool(bytes)}, {copy.history, bytes, true}},
             declaration(seat.worker, slice.array));
  statistics_.bytes_from_device += bytes.bytes();
  note_staging(seat, slice.array);
  copy.valid.add(bytes);
  copy.unsaved.add(bytes);
  slice.dirty = slice.dirty - bytes;
}

void Residency::download_in_windows(DeviceId device, Slice& slice, const Region& bytes) {
  const auto worker = cluster_.devices[device].worker;
  for (const auto& window : in_windows(worker, bytes)) {
    occupy(cluster_.host_of(worker), {{slice.array, {{}, window, window}}});
    download(device, slice, window);
  }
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
        part = part - host_copy(seat.worker, slice.array).valid - arrays_.at(slice.array).pristine;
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
  const auto host = cluster_.host_of(seat.worker);
  for (const auto& data : in_windows(host, gather(device, slice, bytes - zeroes))) {
    const ArrayFootprint reading{.reads = data};
    bring_to_host(host, {slice.array, reading}, occupy(host, {{slice.array, reading}}));
    note_staging(seat, slice.array);
    steps_.add(seat.worker, step::Upload{{slice.array, data.strips()}, slice.place(seat.index)},
               {{host_copy(seat.worker, slice.array).history, data},
                {pools_[device].history(), slice.in_pool(data), true}},
               declaration(seat.worker, slice.array));
    statistics_.bytes_to_device += data.bytes();
  }
  slice.valid.add(bytes);
  note_holder(seat.worker, slice.array, bytes);
}

void Residency::evict(DeviceId device, Slice& slice) {
  download_in_windows(device, slice, Region(slice.dirty));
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
  const auto forget = [&](WorkerId process) {
    const auto found = state.copies.find(process);
    if (found == state.copies.end()) return;
    for (auto* own : {&found->second.valid, &found->second.spilled, &found->second.unsaved})
      own->remove(bytes);
  };
  forget(kController);
  for (const auto worker : holders(array, bytes)) {
    forget(worker);
    for (const auto device : cluster_.devices_of(worker)) {
      for (auto& slice : pools_[device].slices()) {
        if (slice.array != array) continue;
        slice.valid.remove(bytes);
        slice.dirty.remove(bytes);
      }
    }
  }
  if (cluster_.workers.size() > 1) state.directory.clear(bytes);
}

void Residency::overwrite(DeviceId device, Slice& slice, const Region& bytes) {
  invalidate(slice.array, bytes);
  slice.valid.add(bytes);
  slice.dirty.add(bytes);
  note_holder(cluster_.devices[device].worker, slice.array, bytes);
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
    overwrite(device, slice, part);
    bytes.remove(part);
  }
}

void Residency::use_host(WorkerId process, const HostUses& uses, Use& use) {
  const auto host = cluster_.host_of(process);
  const auto layout = occupy(host, uses);
  for (const auto& own : uses) {
    const auto& [array, footprint, is_thorough] = own;
    bring_to_host(host, own, layout);
    invalidate(array, footprint.writes);
    auto& copy = host_copy(host, array);
    validate(host, array, footprint.writes);
    copy.unsaved.add(footprint.writes);
    use.accesses.push_back({copy.history, footprint.reads - footprint.writes});
    use.accesses.push_back({copy.history, footprint.writes, true});
    std::ranges::copy(declaration(process, array), std::back_inserter(use.after));
  }
}

std::vector<step::Place> Residency::use_pool(DeviceId device, const Pool::Wanted& wanted, Use& use,
                                             const Pool::NextUse& next_use) {
  const auto slices = make_room(device, wanted, next_use);
  note_level(device);
  std::vector<step::Place> places;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    const auto& bytes = wanted[i].bytes;
    auto& slice = *slices[i];
    upload(device, slice, bytes.needed() - slice.valid);
    overwrite(device, slice, bytes.writes);
    use.accesses.push_back({pools_[device].history(), slice.in_pool(bytes.reads - bytes.writes)});
    use.accesses.push_back({pools_[device].history(), slice.in_pool(bytes.writes), true});
    places.push_back(slice.place(cluster_.devices[device].index));
  }
  return places;
}

std::map<ArrayId, Region> Residency::lose(WorkerId worker) {
  std::map<ArrayId, Region> lost;
  for (auto& [array, state] : arrays_) {
    const auto bytes = held_only_by(worker, array, state.pages()) - state.in_file;
    auto& own = state.copies[worker];
    // Whoever has a copy of what it kept must now keep that.
    auto kept = std::exchange(own.unsaved, {});
    kept.add(std::exchange(own.spilled, {}));
    kept.add(bytes);
    own.valid = {};
    state.copies.at(kController).valid.add(bytes);
    for (auto& [process, copy] : state.copies) copy.unsaved.add((kept & copy.valid) - copy.spilled);
    if (!bytes.empty()) lost[array] = bytes;
  }
  for (const auto device : pools_.ids()) {
    auto& pool = pools_[device];
    while (cluster_.devices[device].worker == worker && !pool.slices().empty())
      pool.remove(pool.slices().front());
  }
  return lost;
}

void Residency::restart(WorkerId worker) {
  for (auto& state : std::views::values(arrays_)) {
    state.copies.erase(worker);
    state.copies.at(kController).may_be_locked = false;
  }
  for (const auto device : cluster_.devices_of(worker)) pools_[device] = empty_pool(cluster_.devices[device]);
}

void Residency::close_windows() {
  for (auto& state : std::views::values(arrays_)) {
    for (auto& [process, copy] : state.copies) {
      if (const auto exposure = std::exchange(copy.exposed, std::nullopt))
        steps_.add(process, step::Withdraw{*exposure}, {{copy.history, state.pages(), true}}, {*exposure});
    }
  }
}

}  // namespace outspan

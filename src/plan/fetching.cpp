// How bytes get into a process's host memory, from pools, other processes and files.
#include "base/error.hpp"
#include "plan/residency.hpp"

namespace outspan {
namespace {

/// An open file takes a descriptor, so one that is small, and beside host memory too, is read only once.
constexpr std::uint64_t kLargeFile = 8 << 20, kMostKeptFiles = 256;

/// Between processes each row is a transfer of its own, which costs more than a small gap would.
Region with_short_rows_joined(Region bytes) {
  constexpr std::uint64_t kShortRow = 64;
  for (const auto& strip : bytes.strips()) {
    if (strip.rows > 1 && strip.width < kShortRow && strip.pitch <= kPageBytes) bytes.add(strip.hull());
  }
  return bytes;
}

}  // namespace

bool Residency::keeps_file(ArrayId array) const {
  return arrays_.at(array).bytes > std::min(kLargeFile, cluster_.controller_bytes / kMostKeptFiles);
}

void Residency::open_file(WorkerId worker, const step::OpenInput& order) {
  steps_.add(worker, order, {{host_copy(worker, order.array).history, kOneByte}},
             declaration(worker, order.array));
}

/// A network adapter may hold on to a window's pages, so where pages come and go, each transfer gets its own.
step::Window Residency::expose(WorkerId process, ArrayId array, ByteRange range) {
  auto& copy = host_copy(process, array);
  if (!copy.exposed && (copy.was_evicted || budget_.is_tight(process))) {
    const auto pages = pages_of(range).hull();
    return {
        steps_.add(process, step::Expose{array, pages}, {{copy.history, pages}}, declaration(process, array)),
        pages.begin};
  }
  if (!copy.exposed)
    copy.exposed =
        steps_.add(process, step::Expose{array, arrays_.at(array).pages()}, {}, declaration(process, array));
  return {copy.exposed};
}

/// Both sides have been occupied for the bytes.
void Residency::transfer(WorkerId from, WorkerId to, ArrayId array, const Region& bytes) {
  // Workers do the moving, so the other side needs to be exposed, unless the worker maps it.
  const auto [mover, other] = to == kController ? std::pair(from, to) : std::pair(to, from);
  auto after = declaration(mover, array);
  step::Window window;
  if (other != kController || !cluster_.workers[mover].is_local) window = expose(other, array, bytes.hull());
  if (window.exposure) after.push_back(*window.exposure);
  const step::Part part{array, bytes.strips()};
  const auto moved = steps_.add(
      mover, to == kController ? step::Action(step::Deliver{part, window}) : step::Fetch{part, from, window},
      {{host_copy(from, array).history, bytes}, {host_copy(to, array).history, bytes, true}},
      std::move(after));
  if (auto& theirs = host_copy(other, array); window.exposure && window.exposure != theirs.exposed)
    steps_.add(other, step::Withdraw{*window.exposure}, {{theirs.history, pages_of(bytes.hull())}}, {moved});
  validate(to, array, bytes);
  (to == kController     ? statistics_.bytes_to_controller
   : from == kController ? statistics_.bytes_from_controller
                         : statistics_.bytes_between_workers) += bytes.bytes();
}

/// As many of the bytes as `from` has.
void Residency::fetch(WorkerId from, WorkerId to, ArrayId array, const Region& bytes) {
  const auto& valid = host_copy(from, array).valid;
  for (const auto& window : in_windows(from, bytes & valid)) {
    // Making room for one window may have dropped a later one.
    const ArrayFootprint reading{.reads = window & valid};
    if (reading.reads.empty()) continue;
    occupy(from, {{array, reading}});
    transfer(from, to, array, reading.reads);
  }
}

void Residency::read_file(WorkerId host, ArrayId array, const Region& bytes) {
  auto& copy = host_copy(host, array);
  const bool is_final = !keeps_file(array);
  steps_.add(host, step::ReadFile{{array, bytes.strips()}, is_final, budget_.is_tight(host)},
             {{copy.history, bytes, true}}, declaration(host, array));
  validate(host, array, bytes);
  statistics_.bytes_from_files += bytes.bytes();
  if (!is_final) return;
  arrays_.at(array).in_file.remove(bytes);
  copy.unsaved.add(bytes);
}

void Residency::bring_to_host(WorkerId host, const HostUse& use, const Layout& layout) {
  const auto array = use.array;
  auto& state = arrays_.at(array);
  const auto& copy = host_copy(host, array);
  if (copy.valid.contains(use.footprint.reads.hull()) && copy.valid.contains(use.footprint.writes.hull()))
    return;
  const auto missing = use.footprint.needed() - copy.valid - state.pristine;
  const auto rest = [&] { return missing - copy.valid; };
  if (missing.empty()) return;
  auto sources = holders(array, missing);
  for (const auto worker : sources) {
    const bool is_own = cluster_.host_of(worker) == host;
    for (const auto device : cluster_.devices_of(worker)) {
      for (auto& slice : pools_[device].slices()) {
        if (slice.array != array) continue;
        is_own ? download(device, slice, missing & slice.dirty)
               : download_in_windows(device, slice, missing & slice.dirty);
      }
    }
  }
  if (rest().empty()) return;
  const auto loaded = layout.reach(use.footprint.touched());
  const auto with_gaps = [&](const Region& bytes) { return (bytes & loaded) - copy.valid; };
  sources.push_back(kController);
  for (const auto source : sources | std::views::reverse) {
    if (cluster_.host_of(source) != host && missing.overlaps(host_copy(source, array).valid))
      fetch(source, host, array, with_gaps(with_short_rows_joined(rest())));
  }
  if (const auto unread = rest() & state.in_file; !unread.empty() && copy.sees_file) {
    read_file(host, array, with_gaps(layout.reach(unread)) & state.in_file);
  } else {
    for (const auto& window :
         in_windows(kController, with_gaps(with_short_rows_joined(unread)) & state.in_file)) {
      const ArrayFootprint reading{.reads = window};
      const auto theirs = occupy(kController, {{array, reading}});
      const auto lacking = (theirs.reach(window) & state.in_file) - host_copy(kController, array).valid;
      if (!lacking.empty()) read_file(kController, array, lacking);
      transfer(kController, host, array, window);
    }
  }
  if (!rest().empty()) throw InternalError("The planner lost track of some bytes. Please report it.");
}

}  // namespace outspan

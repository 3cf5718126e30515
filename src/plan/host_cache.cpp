#include "plan/host_cache.hpp"

#include <bit>

namespace outspan {
namespace {

/// Victims are chosen for at least this part of the memory at a time, as that takes a look at all pages.
constexpr std::uint64_t kEvictedPart = 32;
/// Pieces that may still be running or being staged take about this part.
constexpr std::uint64_t kPartInFlight = 3;

std::uint64_t granule_of(std::uint64_t host_bytes) {
  return std::clamp(std::bit_floor(host_bytes / kEvictedPart), kPageBytes, kHugePageBytes);
}

}  // namespace

std::uint64_t bytes_of(const PageSet& pages) {
  std::uint64_t bytes = 0;
  for (const auto& [array, own] : pages) bytes += own.bytes();
  return bytes;
}

std::uint64_t window_bytes(std::uint64_t host_bytes) {
  constexpr std::uint64_t kLargest = 32 << 20;
  return std::clamp(std::bit_floor(host_bytes / 8), kPageBytes, kLargest);
}

Region generous_pages(const Region& bytes, std::uint64_t array_bytes, std::uint64_t host_bytes) {
  const auto granule = granule_of(host_bytes);
  Region pages;
  for (const auto range : bytes.has_strips() ? with_pages_filled(bytes).ranges() : bytes.ranges()) {
    const auto unit = range.size() >= granule / 2 ? granule : kPageBytes;
    pages.add(ByteRange{range.begin / unit * unit, round_up(range.end, unit)}.clipped_to(
        {0, round_up(array_bytes, kPageBytes)}));
  }
  return pages;
}

void HostCache::carve(ArrayPages& array, ByteRange range, Region& fresh) {
  auto& runs = array.runs;
  auto next = runs.upper_bound(range.begin);
  if (next != runs.begin() && std::prev(next)->second.end > range.begin) --next;
  auto at = range.begin;
  while (next != runs.end() && next->first < range.end) {
    const auto [begin, run] = *next;
    next = runs.erase(next);
    if (begin < range.begin) runs.emplace_hint(next, begin, Run{range.begin, run.used});
    if (run.end > range.end) runs.emplace_hint(next, range.end, run);
    if (begin > at) fresh.add(ByteRange{at, begin});
    at = run.end;
  }
  if (at < range.end) fresh.add(ByteRange{at, range.end});
}

PageSet HostCache::admit(const PageSet& wanted) {
  clock_ += bytes_of(wanted);
  PageSet fresh;
  for (const auto& [id, pages] : wanted) {
    auto& array = arrays_[id];
    Region own;
    for (const auto range : array.pinned.empty() ? pages.ranges() : (pages - array.pinned).ranges()) {
      if (const auto same = array.runs.find(range.begin);
          same == array.runs.end() || same->second.end != range.end)
        carve(array, range, own);
      array.runs[range.begin] = {range.end, clock_};
    }
    bytes_ += own.bytes();
    if (!own.empty()) fresh[id] = std::move(own);
  }
  if (bytes_ <= capacity_) peak_bytes_ = std::max(peak_bytes_, bytes_);
  return fresh;
}

/// The least goes first.
std::pair<int, std::uint64_t> HostCache::rank(ArrayId array, const Run& run) const {
  if (std::ranges::count(cycle_, array) == 0) return {0, run.used};
  const bool is_behind = run.used > cycle_start_ && clock_ - run.used >= capacity_ / kPartInFlight;
  return is_behind ? std::pair(1, clock_ - run.used) : std::pair(2, run.used);
}

PageSet HostCache::choose_victims() {
  if (bytes_ <= capacity_) return {};
  std::vector<std::tuple<std::pair<int, std::uint64_t>, ArrayId, std::uint64_t, std::uint64_t>> candidates;
  for (const auto& [id, array] : arrays_) {
    for (const auto& [begin, run] : array.runs) {
      if (run.used < clock_) candidates.emplace_back(rank(id, run), id, begin, run.end);
    }
  }
  std::ranges::sort(candidates);
  const auto target = std::min(capacity_, bytes_ - capacity_ / kEvictedPart);
  PageSet victims;
  for (const auto& [order, id, begin, end] : candidates) {
    if (bytes_ <= target) break;
    const ByteRange range{begin, std::min(end, round_up(begin + (bytes_ - target), granule_of(capacity_)))};
    Region none;
    carve(arrays_.at(id), range, none);
    victims[id].add(range);
    bytes_ -= range.size();
  }
  peak_bytes_ = std::max(peak_bytes_, bytes_);
  return victims;
}

std::uint64_t HostCache::remove(ArrayId array) {
  const auto entry = arrays_.extract(array);
  if (!entry) return 0;
  auto bytes = entry.mapped().pinned.bytes();
  pinned_bytes_ -= bytes;
  for (const auto& [begin, run] : entry.mapped().runs) bytes += run.end - begin;
  bytes_ -= bytes;
  return bytes;
}

void HostCache::pin(ArrayId array, const Region& pages) {
  auto& own = arrays_[array];
  const auto same = std::ranges::find(own.pins, pages, &Pin::first);
  ++(same == own.pins.end() ? own.pins.emplace_back(pages, 0) : *same).second;
  Region none;
  for (const auto range : (pages - own.pinned).ranges()) {
    carve(own, range, none);
    own.pinned.add(range);
    pinned_bytes_ += range.size();
  }
}

void HostCache::unpin(ArrayId array, const Region& pages) {
  auto& own = arrays_.at(array);
  const auto same = std::ranges::find(own.pins, pages, &Pin::first);
  if (--same->second > 0) return;
  own.pins.erase(same);
  auto loose = pages;
  for (const auto& [other, count] : own.pins) loose = loose - other;
  own.pinned.remove(loose);
  pinned_bytes_ -= loose.bytes();
  for (const auto range : loose.ranges()) own.runs[range.begin] = {range.end, clock_};
}

std::uint64_t HostCache::bytes_with_pinned(const PageSet& wanted) const {
  auto bytes = pinned_bytes_ + bytes_of(wanted);
  for (const auto& [id, pages] : wanted) {
    if (const auto found = arrays_.find(id); found != arrays_.end())
      bytes -= (pages & found->second.pinned).bytes();
  }
  return bytes;
}

void HostCache::collect(const StepList& steps) {
  for (; !being_freed_.empty() && steps.is_finished(being_freed_.front().first); being_freed_.pop_front())
    spare_ += being_freed_.front().second;
}

void HostCache::give_back(StepId step, std::uint64_t bytes, const StepList& steps) {
  collect(steps);
  const auto owed = std::min(bytes, overdrawn_);
  overdrawn_ -= owed;
  if (bytes > owed) being_freed_.emplace_back(step, bytes - owed);
}

std::vector<StepId> HostCache::take(std::uint64_t bytes, const StepList& steps) {
  const auto draw = [&](std::uint64_t& source) {
    const auto part = std::min(bytes, source);
    bytes -= part, source -= part;
  };
  collect(steps);
  draw(spare_);
  std::vector<StepId> after;
  while (bytes > 0 && !being_freed_.empty()) {
    after.push_back(being_freed_.front().first);
    draw(being_freed_.front().second);
    if (being_freed_.front().second == 0) being_freed_.pop_front();
  }
  overdrawn_ += bytes;
  return after;
}

}  // namespace outspan

#include "plan/wavefront.hpp"

#include <algorithm>

namespace outspan {

double Wavefront::schedule(Stop stop, AccessHistory& state) {
  const StepId id{stops_.size()};
  recorded_.insert(id);
  std::vector<StepId> after;
  for (const auto& [array, own] : stop.part->footprint.arrays) {
    auto& history = array == kCarriedState ? state : histories_[array];
    for (const auto range : own.reads.hulls()) history.record(range, false, id, recorded_, after);
    for (const auto range : own.writes.hulls()) history.record(range, true, id, recorded_, after);
  }
  auto& added = stops_.emplace_back(stop);
  for (const auto earlier : after) added.time = std::max(added.time, stops_[raw(earlier)].time);
  return added.time - stop.time;
}

bool Wavefront::add(const Cut& cut) {
  const auto real = [](std::uint64_t value) { return static_cast<double>(value); };
  const auto first = stops_.size();
  AccessHistory state;
  std::vector<double> lags;
  std::uint64_t bytes = 0, distinct = 0;
  for (std::size_t share = 0; share < cut.shares.size(); ++share) {
    const auto& parts = cut.shares[share].parts;
    for (std::size_t i = 0; i < parts.size(); ++i)
      lags.push_back(schedule({launches_, share, &parts[i], real(i + 1) / real(parts.size())}, state));
    for (const auto& [array, own] : cut.shares[share].total) {
      if (array == kCarriedState) continue;
      bytes += own.touched().bytes();
      touched_[array].add(own.touched());
    }
  }
  for (const auto& [array, region] : touched_) distinct += region.bytes();

  // In flight are a few parts of every array, and all that lies between the first launch and this one.
  const auto median = lags.begin() + std::ssize(lags) / 2;
  std::ranges::nth_element(lags, median);
  const auto in_flight = (*median == 0 ? 2 : 3) * real(distinct) / real(lags.size()) +
                         *median * real(bytes) / real(cut.shares.size());
  if (launches_ > 0 && in_flight > real(device_bytes_)) {
    stops_.resize(first);
    return false;
  }
  ++launches_;
  all_bytes_ += bytes;
  distinct_bytes_ = distinct;
  return true;
}

std::vector<Wavefront::Stop> Wavefront::stops() const {
  auto sorted = stops_;
  std::ranges::stable_sort(sorted, {}, &Stop::time);
  return sorted;
}

}  // namespace outspan

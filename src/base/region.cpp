#include "base/region.hpp"

namespace outspan {

Region::Region(std::initializer_list<ByteRange> ranges) {
  for (const auto range : ranges) add(range);
}

Region::Ends::const_iterator Region::first_ending_after(std::uint64_t offset) const {
  const auto after = ends_.upper_bound(offset);
  return after != ends_.begin() && std::prev(after)->second > offset ? std::prev(after) : after;
}

void Region::add(ByteRange range) {
  if (range.empty() || contains(range)) return;
  auto touching = range.begin == 0 ? ends_.cbegin() : first_ending_after(range.begin - 1);
  while (touching != ends_.end() && touching->first <= range.end) {
    range = {std::min(range.begin, touching->first), std::max(range.end, touching->second)};
    bytes_ -= touching->second - touching->first;
    touching = ends_.erase(touching);
  }
  ends_.emplace_hint(touching, range.begin, range.end);
  bytes_ += range.size();
}

void Region::remove(ByteRange range) {
  if (range.empty()) return;
  for (auto hit = first_ending_after(range.begin); hit != ends_.end() && hit->first < range.end;) {
    const ByteRange old{hit->first, hit->second};
    bytes_ -= old.clipped_to(range).size();
    hit = ends_.erase(hit);
    if (old.begin < range.begin) ends_.emplace_hint(hit, old.begin, range.begin);
    if (old.end > range.end) ends_.emplace_hint(hit, range.end, old.end);
  }
}

void Region::add(const Region& other) {
  for (const auto range : other.ranges()) add(range);
}

void Region::remove(const Region& other) {
  for (const auto range : other.ranges()) remove(range);
}

bool Region::contains(ByteRange range) const {
  if (range.empty()) return true;
  const auto hit = first_ending_after(range.begin);
  return hit != ends_.end() && ByteRange{hit->first, hit->second}.contains(range);
}

std::vector<ByteRange> Region::ranges() const {
  std::vector<ByteRange> result;
  result.reserve(ends_.size());
  for (const auto& [begin, end] : ends_) result.push_back({begin, end});
  return result;
}

Region Region::operator&(const Region& other) const {
  Region common;
  for (const auto& [begin, end] : ends_) {
    for (auto hit = other.first_ending_after(begin); hit != other.ends_.end() && hit->first < end; ++hit) {
      common.add(ByteRange{hit->first, hit->second}.clipped_to({begin, end}));
    }
  }
  return common;
}

Region Region::operator-(const Region& other) const {
  Region rest = *this;
  rest.remove(*this & other);
  return rest;
}

}  // namespace outspan

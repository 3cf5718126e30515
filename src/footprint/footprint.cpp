#include "footprint/footprint.hpp"

#include <algorithm>

#include "footprint/form.hpp"

namespace outspan {

void ArrayFootprint::add(const ArrayFootprint& other) {
  reads.add(other.reads);
  writes.add(other.writes);
  overwrites.add(other.overwrites);
}

Region ArrayFootprint::touched() const {
  auto all = reads;
  all.add(writes);
  return all;
}

Region ArrayFootprint::needed() const {
  auto all = writes - overwrites;
  all.add(reads);
  return all;
}

namespace footprint {
namespace {

/// Each part goes to the rows in which it is nearest to the widest that has this pitch.
Strip in_rows(std::vector<Strip> parts, std::uint64_t pitch) {
  for (auto& part : parts) {
    if (part.pitch != pitch) part = Strip::of(part.hull());
  }
  const auto anchor =
      std::ranges::max(parts, {}, [](const Strip& part) { return std::pair(part.rows > 1, part.width); });
  Interval rows{0, 0}, columns{0, 0};
  for (const auto& part : parts) {
    const Wide distance = Wide{part.begin} - anchor.begin;
    const auto row = floor_quotient(2 * distance + part.width - anchor.width + pitch, 2 * Wide{pitch});
    rows = rows | Interval{row, row + part.rows};
    columns = columns | Interval{distance - row * pitch, distance - row * pitch + part.width};
  }
  return {static_cast<std::int64_t>(anchor.begin + rows.low * pitch + columns.low),
          static_cast<std::uint64_t>(columns.high - columns.low), pitch,
          static_cast<std::uint64_t>(rows.high - rows.low)};
}

/// One row on each side of the widest gap, as where an index wraps round to the other end of its array.
Strip in_two_rows(const std::vector<ByteRange>& parts) {
  ByteRange gap;
  for (std::size_t i = 1; i < parts.size(); ++i) {
    if (const ByteRange own{parts[i - 1].end, parts[i].begin}; own.size() > gap.size()) gap = own;
  }
  const ByteRange low{parts.front().begin, gap.begin}, high{gap.end, parts.back().end};
  return {Strip::of(low).begin, std::max(low.size(), high.size()), high.begin - low.begin, 2};
}

}  // namespace

Strip shape_of(const Region& bytes, std::uint64_t pitch) {
  const auto hull = bytes.hull();
  auto best = Strip::of(hull);
  if (bytes.bytes() > hull.size() / 8 * 7) return best;
  const auto consider = [&](const Strip& shape) {
    if (is_worth_packing(shape) &&
        Packing::bytes_of(shape) < std::min(Packing::bytes_of(best), hull.size() / 8 * 7))
      best = shape;
  };
  if (pitch != 0) consider(in_rows(bytes.strips(), pitch));
  if (const auto parts = bytes.hulls(); parts.size() > 1) consider(in_two_rows(parts));
  return best;
}

/// Takes in `other` if one writes what the other touches, or if they take no more room together than apart.
bool Gathering::absorb(Group& group, const Group& other) {
  const auto own = group.shape.hull(), others = other.shape.hull();
  if (group.array != other.array || own.end < others.begin || others.end < own.begin) return false;
  auto touched = group.touched;
  touched.add(other.touched);
  const bool must_be_plain = group.must_be_plain || other.must_be_plain;
  const auto pitch = group.pitch != 0 && (other.pitch == 0 || group.touched.bytes() >= other.touched.bytes())
                         ? group.pitch
                         : other.pitch;
  const auto shape = must_be_plain ? Strip::of(touched.hull()) : shape_of(touched, pitch);
  if (Packing::bytes_of(shape) > Packing::bytes_of(group.shape) + Packing::bytes_of(other.shape) &&
      !group.writes.overlaps(other.touched) && !other.writes.overlaps(group.touched))
    return false;
  group.reads.add(other.reads);
  group.writes.add(other.writes);
  group.members.insert(group.members.end(), other.members.begin(), other.members.end());
  group.touched = std::move(touched);
  group.shape = shape;
  group.pitch = pitch;
  group.must_be_plain = must_be_plain;
  return true;
}

std::uint32_t Gathering::add(Use use) {
  Group group{std::move(use)};
  group.touched = group.reads;
  group.touched.add(group.writes);
  group.shape = group.must_be_plain ? Strip::of(group.touched.hull()) : shape_of(group.touched, group.pitch);
  group.members = {uses_};
  // Each one that it takes in may bring it up against an earlier one.
  for (auto other = groups_.begin(); other != groups_.end();) {
    if (absorb(*other, group)) {
      group = std::move(*other);
      groups_.erase(other);
      other = groups_.begin();
    } else {
      ++other;
    }
  }
  groups_.push_back(std::move(group));
  return uses_++;
}

void Gathering::finish(Footprint& footprint) {
  std::ranges::stable_sort(groups_, {},
                           [](const Group& group) { return std::pair(group.array, group.shape.begin); });
  std::vector<std::uint32_t> slices(uses_);
  for (auto& group : groups_) {
    for (const auto member : group.members)
      slices[member] = static_cast<std::uint32_t>(footprint.slices.size());
    footprint.slices.push_back({group.array, group.shape, {std::move(group.reads), std::move(group.writes)}});
    footprint.arrays[group.array].add(footprint.slices.back().bytes);
  }
  for (auto* reaches :
       std::initializer_list<std::vector<Footprint::Reach>*>{&footprint.sites, &footprint.arguments}) {
    for (auto& [range, slice] : *reaches) slice = range.empty() ? 0 : slices[slice];
  }
}

}  // namespace footprint
}  // namespace outspan

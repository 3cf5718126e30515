#include "plan/pool.hpp"

#include "plan/cutter.hpp"

namespace outspan {
namespace {

/// Takes the first gap that is large enough.
std::optional<ByteRange> take_space(Region& free, ByteRange range) {
  for (const auto gap : free.ranges()) {
    const ByteRange space{gap.begin, gap.begin + slice_bytes(range)};
    if (!gap.contains(space)) continue;
    free.remove(space);
    return space;
  }
  return std::nullopt;
}

}  // namespace

Region Slice::in_pool(const Region& bytes) const {
  Region placed;
  for (const auto part : bytes.ranges()) placed.add(ByteRange{part.begin + bias(), part.end + bias()});
  return placed;
}

Slice* Pool::find(ArrayId array, ByteRange range) {
  auto best = slices_.end();
  std::uint64_t most = 0;
  for (auto slice = slices_.begin(); slice != slices_.end(); ++slice) {
    if (slice->array != array || !slice->range.contains(range)) continue;
    if (const auto held = (Region(range) & slice->valid).bytes(); held >= most) best = slice, most = held;
  }
  if (best == slices_.end()) return nullptr;
  slices_.splice(slices_.end(), slices_, best);
  return &*best;
}

Slice* Pool::allocate(ArrayId array, ByteRange range) {
  const auto space = take_space(free_, range);
  if (!space) return nullptr;
  peak_bytes_ = std::max(peak_bytes_, bytes_ - free_.bytes());
  return &slices_.emplace_back(Slice{array, range, *space});
}

std::uint64_t Pool::bytes_to_hold(const Wanted& wanted) const {
  auto free = free_;
  free.add(ByteRange{bytes_, capacity_});
  auto needed = bytes_;
  for (const auto& part : wanted) {
    const auto spans = [&](const Slice& slice) {
      return slice.array == part.first && slice.range.contains(part.second);
    };
    if (std::ranges::any_of(slices_, spans)) continue;
    const auto space = take_space(free, part.second);
    if (!space) return capacity_;
    needed = std::max(needed, space->end);
  }
  return needed;
}

void Pool::grow(std::uint64_t bytes) {
  if (bytes <= bytes_) return;
  free_.add(ByteRange{std::exchange(bytes_, bytes), bytes});
  set_capacity(capacity_);
}

void Pool::remove(const Slice& slice) {
  free_.add(slice.space);
  slices_.remove_if([&](const Slice& other) { return &other == &slice; });
}

}  // namespace outspan

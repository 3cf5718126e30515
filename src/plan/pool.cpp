#include "plan/pool.hpp"

#include "plan/cutter.hpp"

namespace outspan {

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
  for (const auto gap : free_.ranges()) {
    const ByteRange space{gap.begin, gap.begin + slice_bytes(range)};
    if (!gap.contains(space)) continue;
    free_.remove(space);
    peak_bytes_ = std::max(peak_bytes_, bytes_ - free_.bytes());
    return &slices_.emplace_back(Slice{array, range, space});
  }
  return nullptr;
}

void Pool::remove(const Slice& slice) {
  free_.add(slice.space);
  slices_.remove_if([&](const Slice& other) { return &other == &slice; });
}

}  // namespace outspan

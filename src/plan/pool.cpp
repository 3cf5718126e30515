#include "plan/pool.hpp"

#include "plan/sweep.hpp"

namespace outspan {
namespace {

/// Takes the first gap that is large enough.
std::optional<ByteRange> take_space(Region& free, const Strip& shape) {
  for (const auto gap : free.ranges()) {
    const ByteRange space{gap.begin, gap.begin + slice_bytes(shape)};
    if (!gap.contains(space)) continue;
    free.remove(space);
    return space;
  }
  return std::nullopt;
}

}  // namespace

step::Place Slice::place(std::uint32_t device) const {
  return {device, space.begin - static_cast<std::uint64_t>(shape.begin) / kSliceAlignment * kSliceAlignment,
          Packing::of(shape)};
}

Region Slice::in_pool(const Region& bytes) const {
  const auto own = place(0);
  Region placed;
  for (const auto part : bytes.hulls()) placed.add(ByteRange{own.of(part.begin), own.of(part.end - 1) + 1});
  return placed;
}

bool Slice::spans(const Footprint::Slice& wanted) const {
  if (array != wanted.array) return false;
  const auto& other = wanted.shape;
  if (is_plain())
    return shape.hull().contains(other.rows == 1 ? other.hull() : wanted.bytes.touched().hull());
  if (other.rows == 1 || other.pitch != shape.pitch || other.begin < shape.begin) return false;
  const auto distance = static_cast<std::uint64_t>(other.begin - shape.begin);
  return distance / shape.pitch + other.rows <= shape.rows &&
         distance % shape.pitch + other.width <= shape.width;
}

bool Slice::shares_much_with(const Strip& other) const {
  if (!is_plain() || other.rows != 1) return false;
  const auto common = shape.hull().clipped_to(other.hull());
  return !common.empty() && common.size() >= std::min(shape.width, other.width) / 8;
}

Region Pool::held(ArrayId array, const Region& bytes) const {
  Region valid;
  for (const auto& slice : slices_) {
    if (slice.array == array) valid.add(bytes & slice.valid);
  }
  return valid;
}

Slice* Pool::find(const Footprint::Slice& wanted) {
  auto best = slices_.end();
  std::uint64_t most = 0;
  for (auto slice = slices_.begin(); slice != slices_.end(); ++slice) {
    if (!slice->spans(wanted)) continue;
    if (const auto held = (wanted.bytes.touched() & slice->valid).bytes(); held >= most)
      best = slice, most = held;
  }
  if (best == slices_.end()) return nullptr;
  slices_.splice(slices_.end(), slices_, best);
  best->last_turn = turn_;
  return &*best;
}

Slice* Pool::allocate(const Footprint::Slice& wanted) {
  const auto space = take_space(free_, wanted.shape);
  if (!space) return nullptr;
  peak_bytes_ = std::max(peak_bytes_, used_bytes());
  return &slices_.emplace_back(
      Slice{.array = wanted.array, .shape = wanted.shape, .space = *space, .last_turn = turn_});
}

Slice* Pool::victim(const NextUse& next_use) {
  if (slices_.empty() || slices_.front().last_turn == turn_) return nullptr;
  auto* best = &slices_.front();
  std::uint64_t latest = 0;
  for (auto& slice : slices_) {
    if (!next_use || latest == kUnlimited || is_in_flight(slice)) break;
    if (const auto turns = next_use(slice); turns > latest) best = &slice, latest = turns;
  }
  return best;
}

std::uint64_t Pool::bytes_to_hold(const Wanted& wanted) const {
  auto free = free_;
  free.add(ByteRange{bytes_, capacity_});
  auto needed = bytes_;
  for (const auto& part : wanted) {
    if (std::ranges::any_of(slices_, [&](const Slice& slice) { return slice.spans(part); })) continue;
    const auto space = take_space(free, part.shape);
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

bool Pool::remove_empty() {
  return slices_.remove_if([this](const Slice& slice) {
    const bool is_empty = slice.valid.empty() && !is_in_flight(slice);
    if (is_empty) free_.add(slice.space);
    return is_empty;
  }) > 0;
}

}  // namespace outspan

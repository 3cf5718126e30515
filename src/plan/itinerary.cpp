#include "plan/itinerary.hpp"

#include <algorithm>

namespace outspan {
namespace {

/// Keeps planning linear in the number of parts.
constexpr std::size_t kMostTurnsAhead = 128;

double part_held(const Itinerary::Held& at_hand, const Footprint& footprint) {
  std::uint64_t held = 0, all = 0;
  for (const auto& [array, own] : footprint.arrays) {
    const auto touched = own.touched();
    held += at_hand(array, touched).bytes();
    all += touched.bytes();
  }
  return static_cast<double>(held) / static_cast<double>(std::max<std::uint64_t>(all, 1));
}

/// Keeping the slice saves loading bytes, or saving bytes that are about to be overwritten.
bool serves(const Slice& slice, const Footprint::Slice& wanted) {
  return slice.array == wanted.array && (slice.shares_much_with(wanted.shape) || slice.spans(wanted)) &&
         (slice.valid.overlaps(wanted.bytes.needed()) || slice.dirty.overlaps(wanted.bytes.writes));
}

}  // namespace

Itinerary::Itinerary(const Cut::Share& share, const Held& held, bool keeps_order)
    : can_turn_(share.is_reversible && !keeps_order) {
  for (const auto& part : share.parts) add(part);
  if (can_turn_ && parts_.size() > 1 &&
      part_held(held, parts_.back()->footprint) > part_held(held, parts_.front()->footprint))
    std::ranges::reverse(parts_);
}

std::uint64_t Itinerary::next_use(const Slice& slice) const {
  const auto horizon = std::min(parts_.size() - (can_turn_ ? done_ : 0), kMostTurnsAhead);
  for (std::size_t turns = 0; turns < horizon; ++turns) {
    if (std::ranges::any_of(parts_[(done_ + turns) % parts_.size()]->footprint.slices,
                            [&](const Footprint::Slice& wanted) { return serves(slice, wanted); }))
      return turns;
  }
  return kUnlimited;
}

}  // namespace outspan

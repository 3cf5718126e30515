#include "plan/tailor.hpp"

#include <algorithm>

namespace outspan {
namespace {

/// For each piece: the slice that holds a site's bytes, or nothing if it touches none.
using Trail = std::vector<std::optional<std::uint32_t>>;

Trail trail_of(const Cut& cut, ptx::SiteId id) {
  Trail trail;
  for (const auto& share : cut.shares) {
    for (const auto& part : share.parts) {
      const auto [range, slice] = part.footprint.sites[id];
      trail.push_back(range.empty() ? std::nullopt : std::optional(slice));
    }
  }
  return trail;
}

/// Adds `trail` to `common`, unless some piece has them in different slices.
bool join(Trail& common, const Trail& trail) {
  if (!std::ranges::equal(common, trail, [](auto a, auto b) { return !a || !b || a == b; })) return false;
  std::ranges::transform(common, trail, common.begin(), [](auto a, auto b) { return a ? a : b; });
  return true;
}

}  // namespace

ptx::Variant tailor(const Cut& cut, const Footprints& footprints, bool for_gpus) {
  ptx::Variant variant{std::vector<ptx::Variant::Access>(footprints.site_count())};
  for (const auto& share : cut.shares) {
    for (const auto& [piece, footprint] : share.parts) {
      variant.has_spans |= cut.carried.loop == ptx::kNoLoop && piece.trips() != Extent{0, Piece::kEndless};
      for (std::size_t i = 0; i < variant.sites.size(); ++i) {
        const auto [range, slice] = footprint.sites.at(i);
        variant.sites[i].is_packed |= !range.empty() && footprint.slices[slice].shape.rows > 1;
      }
    }
  }
  if (!for_gpus) return variant;
  std::vector<std::pair<std::uint32_t, Trail>> slices;  // each of one parameter
  for (const auto id : footprints.safety().ids()) {
    auto& access = variant.sites[raw(id)];
    access.checks_bounds = !footprints.safety()[id].is_in_bounds;
    access.checks_alignment = !footprints.safety()[id].is_aligned;
    const auto parameter = footprints.parameter_of(id);
    if (!parameter) continue;
    auto trail = trail_of(cut, id);
    while (access.slice < slices.size() &&
           (slices[access.slice].first != *parameter || !join(slices[access.slice].second, trail)))
      ++access.slice;
    if (access.slice == slices.size()) slices.emplace_back(*parameter, std::move(trail));
  }
  return variant;
}

/// A piece with nothing packed runs plain code. The others all share one variant, so few are compiled.
ptx::Variant variant_for(const Cut& cut, const Cut::Part& part, const std::vector<step::Binding>& sites,
                         bool is_gpu) {
  const auto is_packed = [](const step::Binding& site) {
    return site.place && !site.place->packing.is_plain();
  };
  const auto count = cut.variant.sites.size();
  const bool carries = part.footprint.carries_state();
  const bool packs = std::ranges::any_of(sites | std::views::take(count), is_packed);
  if (!is_gpu && !packs && !carries) return {};
  auto variant = cut.variant;
  for (auto& access : variant.sites) {
    access.is_packed &= packs;
    if (!is_gpu) access = {.is_packed = access.is_packed};
  }
  variant.has_spans &= is_gpu;
  if (carries) {
    variant.resumed = cut.carried.loop;
    variant.sites.push_back(
        {.slice = static_cast<std::uint32_t>(count), .is_packed = is_packed(sites.back())});
  }
  return variant;
}

}  // namespace outspan

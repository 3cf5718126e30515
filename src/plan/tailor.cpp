#include "plan/tailor.hpp"

#include <algorithm>

namespace outspan {
namespace {

/// For each piece: where the slice that holds a site's bytes begins, or nothing if it touches none.
using Trail = std::vector<std::optional<std::uint64_t>>;

IdVector<ptx::SiteId, Trail> trails_of(const Cut& cut, std::size_t sites) {
  IdVector<ptx::SiteId, Trail> trails(sites);
  for (const auto& share : cut.shares) {
    for (const auto& part : share.parts) {
      std::map<ArrayId, std::vector<ByteRange>> slices;
      for (const auto& [array, own] : part.footprint.arrays) slices[array] = own.touched().ranges();
      for (const auto id : trails.ids()) {
        const auto& site = part.footprint.sites[id];
        auto& start = trails[id].emplace_back();
        if (!site.range.empty())
          start = std::ranges::lower_bound(slices.at(site.array), site.range.end, {}, &ByteRange::end)->begin;
      }
    }
  }
  return trails;
}

/// Adds `trail` to `common`, unless some piece has them in different slices.
bool join(Trail& common, const Trail& trail) {
  if (!std::ranges::equal(common, trail, [](auto a, auto b) { return !a || !b || a == b; })) return false;
  std::ranges::transform(common, trail, common.begin(), [](auto a, auto b) { return a ? a : b; });
  return true;
}

}  // namespace

ptx::Variant tailor(const Cut& cut, const Footprints& footprints) {
  ptx::Variant variant;
  for (const auto& share : cut.shares) {
    for (const auto& part : share.parts)
      variant.has_spans |= part.piece.trips() != Extent{0, Piece::kEndless};
  }
  auto trails = trails_of(cut, footprints.safety().size());
  std::vector<std::pair<std::uint32_t, Trail>> slices;  // each of one parameter
  for (const auto id : trails.ids()) {
    const auto safety = footprints.safety()[id];
    auto& access = variant.sites.emplace_back(ptx::Variant::Access{!safety.is_in_bounds, !safety.is_aligned});
    const auto parameter = footprints.parameter_of(id);
    if (!parameter) continue;
    while (access.slice < slices.size() &&
           (slices[access.slice].first != *parameter || !join(slices[access.slice].second, trails[id])))
      ++access.slice;
    if (access.slice == slices.size()) slices.emplace_back(*parameter, std::move(trails[id]));
  }
  return variant;
}

}  // namespace outspan

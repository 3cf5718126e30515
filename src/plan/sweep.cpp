#include "plan/sweep.hpp"

#include <algorithm>

namespace outspan {
namespace {

/// What a plain copy would move in the time that these take.
constexpr double kCostOfRow = 32, kCostOfPacking = 1.1, kCostOfCarrying = 1.02, kCostOfNoOverlap = 1.25;
/// Of a device's memory, for each piece.
constexpr double kCostOfPiece = 1.0 / 128;
/// No other sweep is looked for if one moves this little more than the piece has.
constexpr double kGoodEnough = 1.15;

double traffic_of(const Footprint::Slice& slice) {
  const auto bytes = static_cast<double>(slice.bytes.reads.bytes() + slice.bytes.writes.bytes());
  const bool has_strips = slice.bytes.reads.has_strips() || slice.bytes.writes.has_strips();
  return has_strips ? bytes * kCostOfPacking + static_cast<double>(slice.shape.rows) * kCostOfRow : bytes;
}

bool has_slice(const Footprint& footprint, const Footprint::Slice& slice) {
  return std::ranges::any_of(footprint.slices, [&](const Footprint::Slice& own) {
    return own.array == slice.array && own.shape == slice.shape;
  });
}

bool is_better(const Sweep& sweep, const Sweep& other) {
  return sweep.fits != other.fits ? sweep.fits : sweep.cost < other.cost;
}

class Search {
public:
  Search(const Footprints& footprints, const CutLimits& limits, const Piece& piece)
      : footprints_(footprints), limits_(limits), piece_(piece) {}

  std::optional<Sweep> run() {
    is_middle_idle_ =
        footprints_.reach(sample(piece_, {kUnlimited, kUnlimited, kUnlimited, kUnlimited})).slices.empty();
    auto best = best_with({1, 1, 1, 1});
    if (!best) return best;
    const auto least = outspan::traffic_of(footprints_.reach(piece_));
    for (bool has_gained = true; has_gained && (!best->fits || best->cost > kGoodEnough * least);) {
      has_gained = false;
      const auto present = *best;
      for (std::size_t axis = 4; axis-- > 0;) {
        const auto now = present.boxes.at(axis), size = piece_.axes.at(axis).size();
        for (const auto count :
             {std::min(2 * now, size), present.fits && now > 2 ? now - divide_up(now, 4) : now}) {
          auto boxes = present.boxes;
          boxes.at(axis) = count;
          const auto other = count == now ? std::nullopt : best_with(boxes);
          if (other && is_better(*other, *best)) best = other, has_gained = true;
        }
      }
    }
    return best;
  }

private:
  /// In the middle, as edges are often special; or at the start, if the grid is so large that its middle is
  /// idle.
  Extent sample(Extent extent, std::uint64_t length) const {
    const auto begin = extent.begin + (is_middle_idle_ ? 0 : (extent.size() - length) / 2);
    return {begin, begin + length};
  }

  Piece sample(Piece piece, const std::array<std::uint64_t, 4>& counts) const {
    for (std::size_t axis = 0; axis < 4; ++axis) {
      auto& extent = piece.axes.at(axis);
      extent = sample(extent, divide_up(extent.size(), std::min(counts.at(axis), extent.size())));
    }
    return piece;
  }

  /// In a tie, along the axis that is slowest in memory.
  std::optional<Sweep> best_with(const std::array<std::uint64_t, 4>& boxes) const {
    std::optional<Sweep> best;
    for (std::size_t axis = 4; axis-- > 0;) {
      if (boxes.at(axis) > 1 || piece_.axes.at(axis).size() == 1) continue;
      if (const auto sweep = estimate({boxes, axis}); !best || is_better(sweep, *best)) best = sweep;
    }
    return best;
  }

  /// With room for two slabs, one is staged while the other runs. A GPU also copies both ways at once, so it
  /// gets room for four, provided that each still has the threads to fill it.
  std::uint64_t slabs_in_pool(const Sweep& sweep, std::uint64_t thinnest, std::uint64_t box_space) const {
    const auto room = limits_.device_bytes - sweep.kept, own = thinnest - sweep.kept;
    if (own > room / 4) return 1;
    if (!limits_.has_gpu() || own > room / 16) return 2;
    // A span of trips keeps all of its box's threads, and a slab of blocks its share of them.
    auto threads = footprints_.threads();
    for (std::size_t axis = 0; axis < 3; ++axis) {
      threads *= static_cast<double>(piece_.axes.at(axis).size()) /
                 static_cast<double>(sweep.boxes.at(axis)) /
                 static_cast<double>(footprints_.extent().axes.at(axis).size());
    }
    if (sweep.axis != Piece::kTripAxis)
      threads *= static_cast<double>(room) / 4 / static_cast<double>(box_space);
    return threads >= static_cast<double>(limits_.resident_threads) ? 4 : 2;
  }

  Sweep estimate(Sweep sweep) const {
    const auto box = sample(piece_, sweep.boxes);
    const auto all = box.axes.at(sweep.axis), pair = sample(all, 2);
    const auto slab = [&](Extent extent) { return footprints_.reach(with_extent(box, sweep.axis, extent)); };
    const auto thinnest = slab({pair.begin, pair.begin + 1}), next = slab({pair.begin + 1, pair.end});
    const auto least = space_of(thinnest);
    sweep.budget = limits_.device_bytes;
    sweep.cost = static_cast<double>(least);
    sweep.fits = least <= limits_.device_bytes;
    if (!sweep.fits) return sweep;

    const auto stays = [&](const Footprint::Slice& slice) {
      return has_slice(thinnest, slice) && has_slice(next, slice);
    };
    for (const auto& slice : thinnest.slices) sweep.kept += stays(slice) ? slice_bytes(slice.shape) : 0;
    const auto most = std::max(space_of(slab(all)), least + 1), depth = slabs_in_pool(sweep, least, most);
    sweep.budget = sweep.kept + (limits_.device_bytes - sweep.kept) / depth;
    const auto more = __uint128_t{sweep.budget - least} * (all.size() - 1) / (most - least);
    sweep.length = 1 + static_cast<std::uint64_t>(std::min<__uint128_t>(more, all.size() - 1));

    const auto typical = slab(sample(all, sweep.length));
    const auto slabs = static_cast<double>(all.size()) / static_cast<double>(sweep.length);
    sweep.cost = slabs * kCostOfPiece * static_cast<double>(limits_.device_bytes);
    for (const auto& slice : typical.slices) {
      const bool never_leaves = slice.array == kCarriedState && sweep.axis == Piece::kTripAxis;
      sweep.cost += never_leaves ? 0 : traffic_of(slice) * (stays(slice) ? 1 : slabs);
    }
    for (std::size_t axis = 0; axis < 4; ++axis)
      sweep.cost *=
          static_cast<double>(piece_.axes.at(axis).size()) / static_cast<double>(box.axes.at(axis).size());
    sweep.cost *= (typical.carries_state() ? kCostOfCarrying : 1) * (depth == 1 ? kCostOfNoOverlap : 1);
    return sweep;
  }

  const Footprints& footprints_;
  const CutLimits& limits_;
  const Piece& piece_;
  bool is_middle_idle_ = false;
};

}  // namespace

std::uint64_t space_of(const Footprint& footprint) {
  std::uint64_t bytes = 0;
  for (const auto& slice : footprint.slices) bytes += slice_bytes(slice.shape);
  return bytes;
}

double traffic_of(const Footprint& footprint) {
  double traffic = 0;
  for (const auto& slice : footprint.slices) traffic += traffic_of(slice);
  return footprint.carries_state() ? traffic * kCostOfCarrying : traffic;
}

Piece with_extent(Piece piece, std::size_t axis, Extent extent) {
  piece.axes.at(axis) = extent;
  return piece;
}

std::vector<Piece> even_parts(const Piece& piece, std::size_t axis, std::uint64_t count) {
  const auto all = piece.axes.at(axis);
  count = std::min(count, all.size());
  const auto edge = [&](std::uint64_t index) {
    return all.begin + static_cast<std::uint64_t>(__uint128_t{all.size()} * index / count);
  };
  std::vector<Piece> parts;
  for (std::uint64_t i = 0; i < count; ++i) parts.push_back(with_extent(piece, axis, {edge(i), edge(i + 1)}));
  return parts;
}

std::optional<Sweep> best_sweep(const Footprints& footprints, const CutLimits& limits, const Piece& piece) {
  return Search(footprints, limits, piece).run();
}

}  // namespace outspan

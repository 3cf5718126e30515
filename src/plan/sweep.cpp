#include "plan/sweep.hpp"

#include <algorithm>

#include "base/pages.hpp"

namespace outspan {
namespace {

/// What a plain copy would move in the time that these take.
constexpr double kCostOfRow = 32, kCostOfPacking = 1.1, kCostOfCarrying = 1.02, kCostOfNoOverlap = 1.25;
/// The same for one more request to a disk.
constexpr std::uint64_t kCostOfRowOnDisk = 32 << 10;
/// Of a device's memory, for each piece.
constexpr double kCostOfPiece = 1.0 / 128;
/// No other sweep is looked for if one moves this little more than the piece has.
constexpr double kGoodEnough = 1.15;
/// Slabs are made thinner than they have to be only up to this many.
constexpr std::uint64_t kMostFittedSlabs = 64;
/// A device's memory holds this many slabs of a wavefront, unless their halos would be over a quarter of
/// them.
constexpr double kSlabsInWavefront = 16, kLeastSlabOverHalo = 4;

double real(std::uint64_t value) { return static_cast<double>(value); }

std::uint64_t space_of(const Footprint::Slice& slice, const CutLimits& limits) {
  if (!limits.counts_pages()) return slice_bytes(slice.shape);
  std::uint64_t bytes = 0;
  for (const auto& strip : slice.bytes.touched().strips())
    bytes += (strip.rows - 1) * paged_width(strip) + strip.width + 2 * kPageBytes;
  return std::min(bytes, slice.shape.hull().size() + 2 * kPageBytes);
}

double traffic_of(const Footprint::Slice& slice, const CutLimits& limits) {
  const auto& [reads, writes, overwrites] = slice.bytes;
  const auto bytes = real(reads.bytes() + writes.bytes());
  if (!reads.has_strips() && !writes.has_strips()) return bytes;
  auto row = kCostOfRow;
  if (limits.is_for_disk && slice.shape.rows > 1)
    row += real(std::min(slice.shape.pitch - slice.shape.width, kCostOfRowOnDisk) * (writes.empty() ? 1 : 2));
  return bytes * kCostOfPacking + real(slice.shape.rows) * row;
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
    const auto least = outspan::traffic_of(footprints_.reach(piece_), limits_);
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

  /// The next launch finds only whole slabs on the device, and must load whatever room they leave unused.
  /// This takes the fewest even slabs for which that is little beside what it must load anyway.
  Sweep fitted(Sweep sweep) const {
    const auto growth = growth_of(sweep);
    const auto size = piece_.axes.at(sweep.axis).size(), fewest = divide_up(size, sweep.length);
    const auto room = limits_.device_bytes - sweep.kept;
    const auto data = growth.unit * real(size), little = data / 64 + (data - real(room)) / 8;
    // A sweep that cannot turn round keeps its first slabs, and needs more room to pass the others through.
    const auto passing = growth.carries_state ? growth.depth : 0;

    auto least_waste = std::numeric_limits<double>::infinity();
    for (auto count = fewest; growth.depth > 1 && count <= kMostFittedSlabs && least_waste > little;
         ++count) {
      if (count > fewest && !keeps_busy(sweep, 1 / real(count))) break;
      const auto length = divide_up(size, count);
      const auto space = std::min(own_space(sweep, growth, length), room / growth.depth);
      const auto short_of_last = passing > 0 ? 0 : round_up(size, length) - size;
      const auto held = real((room / space - passing) * length - short_of_last) * growth.unit;
      if (const auto waste = real(room) - held + real(count - fewest) * growth.overhead; waste < least_waste)
        least_waste = waste, sweep.length = length, sweep.budget = sweep.kept + space;
    }
    return sweep;
  }

  Sweep thinned(Sweep sweep) const {
    const auto growth = growth_of(sweep);
    const auto size = piece_.axes.at(sweep.axis).size();
    const auto space = std::max(real(limits_.device_bytes - sweep.kept) / kSlabsInWavefront - growth.halo,
                                kLeastSlabOverHalo * growth.overhead);
    auto length = static_cast<std::uint64_t>(std::clamp(space / growth.unit, 1.0, real(sweep.length)));
    while (length < sweep.length && !keeps_busy(sweep, real(length) / real(size))) length *= 2;
    if (length >= sweep.length) return sweep;
    sweep.length = length;
    sweep.budget = std::min(sweep.budget, sweep.kept + own_space(sweep, growth, length));
    return sweep;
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

  /// What samples tell of the slabs of one box.
  struct Slabs {
    Piece box;
    Footprint thinnest, next;
    std::uint64_t kept = 0, least = 0, most = 0;  // the spaces of what stays, of the thinnest, and of all

    bool stays(const Footprint::Slice& slice) const {
      return has_slice(thinnest, slice) && has_slice(next, slice);
    }
  };

  Footprint slab(const Piece& box, std::size_t axis, Extent extent) const {
    return footprints_.reach(with_extent(box, axis, extent));
  }

  /// Only `least` counts if that does not fit.
  Slabs survey(const Sweep& sweep) const {
    const auto box = sample(piece_, sweep.boxes);
    const auto pair = sample(box.axes.at(sweep.axis), 2);
    Slabs slabs{box, slab(box, sweep.axis, {pair.begin, pair.begin + 1})};
    slabs.least = outspan::space_of(slabs.thinnest, limits_);
    if (slabs.least > limits_.device_bytes) return slabs;
    slabs.next = slab(box, sweep.axis, {pair.begin + 1, pair.end});
    for (const auto& slice : slabs.thinnest.slices)
      slabs.kept += slabs.stays(slice) ? space_of(slice, limits_) : 0;
    slabs.most = std::max(outspan::space_of(footprints_.reach(box), limits_), slabs.least + 1);
    return slabs;
  }

  /// Whether a slab that is this part of a box keeps a GPU as busy as the box would.
  bool keeps_busy(const Sweep& sweep, double part) const {
    if (sweep.axis == Piece::kTripAxis) return true;  // A span of trips has all of its box's threads.
    auto threads = footprints_.threads();
    for (std::size_t axis = 0; axis < 3; ++axis) {
      threads *= static_cast<double>(piece_.axes.at(axis).size()) /
                 static_cast<double>(sweep.boxes.at(axis)) /
                 static_cast<double>(footprints_.extent().axes.at(axis).size());
    }
    return threads * part >= static_cast<double>(limits_.resident_threads);
  }

  std::uint64_t slabs_in_pool(const Sweep& sweep, const Slabs& slabs) const {
    const auto room = limits_.device_bytes - slabs.kept, own = slabs.least - slabs.kept;
    if (own > room / 4) return 1;
    if (limits_.counts_pages()) return own > room / (4 * kDiskDepth) ? kCpuDepth : kDiskDepth;
    if (!limits_.has_gpu() || own > room / 16) return kCpuDepth;
    const auto part = static_cast<double>(room) / kGpuDepth / static_cast<double>(slabs.most);
    return keeps_busy(sweep, part) ? kGpuDepth : kCpuDepth;
  }

  /// How the slabs of a sweep with one box grow with their length.
  struct Growth {
    double unit = 0, halo = 0;  // the space for each step of length, and for a slab of none
    double overhead = 0;        // the traffic that one more slab causes
    std::uint64_t depth = 1;
    bool carries_state = false;
  };

  Growth growth_of(const Sweep& sweep) const {
    const auto samples = survey(sweep);
    const auto all = piece_.axes.at(sweep.axis);
    const auto unit = real(samples.most - samples.least) / real(all.size() - 1);
    const auto halo = std::max(real(samples.least - sweep.kept) - unit, 0.0);
    auto overhead = halo;
    for (const auto& slice : slab(piece_, sweep.axis, sample(all, sweep.length)).slices)
      overhead += slice.shape.rows == 1 || samples.stays(slice) ? 0 : real(slice.shape.rows) * kCostOfRow;
    return {unit, halo, overhead, slabs_in_pool(sweep, samples), samples.thinnest.carries_state()};
  }

  /// What a slab of this length takes beside what stays, however its slices are aligned.
  std::uint64_t own_space(const Sweep& sweep, const Growth& growth, std::uint64_t length) const {
    const auto typical = slab(piece_, sweep.axis, sample(piece_.axes.at(sweep.axis), length));
    const auto mean = sweep.kept + static_cast<std::uint64_t>(growth.halo + real(length) * growth.unit);
    return std::max(outspan::space_of(typical, limits_), mean) - sweep.kept +
           kSliceAlignment * std::max<std::uint64_t>(typical.slices.size(), 1);
  }

  Sweep estimate(Sweep sweep) const {
    const auto samples = survey(sweep);
    const auto& [box, thinnest, next, kept, least, most] = samples;
    const auto all = box.axes.at(sweep.axis);
    sweep.budget = limits_.device_bytes;
    sweep.cost = static_cast<double>(least);
    sweep.fits = least <= limits_.device_bytes;
    if (!sweep.fits) return sweep;

    const auto depth = slabs_in_pool(sweep, samples);
    sweep.kept = kept;
    sweep.budget = kept + (limits_.device_bytes - kept) / depth;
    const auto more = __uint128_t{sweep.budget - least} * (all.size() - 1) / (most - least);
    sweep.length = 1 + static_cast<std::uint64_t>(std::min<__uint128_t>(more, all.size() - 1));

    const auto typical = slab(box, sweep.axis, sample(all, sweep.length));
    const auto slabs = static_cast<double>(all.size()) / static_cast<double>(sweep.length);
    sweep.cost = slabs * kCostOfPiece * static_cast<double>(limits_.device_bytes);
    for (const auto& slice : typical.slices) {
      const bool never_leaves = slice.array == kCarriedState && sweep.axis == Piece::kTripAxis;
      sweep.cost += never_leaves ? 0 : traffic_of(slice, limits_) * (samples.stays(slice) ? 1 : slabs);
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

std::uint64_t space_of(const Footprint& footprint, const CutLimits& limits) {
  std::uint64_t bytes = 0;
  for (const auto& slice : footprint.slices) bytes += space_of(slice, limits);
  return bytes;
}

double traffic_of(const Footprint& footprint, const CutLimits& limits) {
  double traffic = 0;
  for (const auto& slice : footprint.slices) traffic += traffic_of(slice, limits);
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

std::optional<Sweep> best_sweep(const Footprints& footprints, const CutLimits& limits, const Piece& piece,
                                bool is_share) {
  Search search(footprints, limits, piece);
  const auto best = search.run();
  if (!best || !best->fits || !is_share || best->boxes != Sweep().boxes) return best;
  if (limits.is_for_wavefront) return search.thinned(*best);
  return limits.counts_pages() ? best : search.fitted(*best);  // Host memory holds parts of slabs too.
}

}  // namespace outspan

#include "plan/cutter.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "base/pages.hpp"
#include "plan/tailor.hpp"

namespace outspan {
namespace {

/// Bounds the time and memory that planning one launch takes.
constexpr std::size_t kMostPieces = 1 << 18;

/// Each device that takes over a loop's state starts when the one before has done this part of its share.
constexpr std::uint64_t kGroupsForEachShare = 4;

/// The bytes whose fate depends on which of the two comes first.
Region conflicts(const ArrayFootprint& one, const ArrayFootprint& other) {
  auto bytes = one.writes & other.touched();
  bytes.add(one.reads & other.writes);
  return bytes;
}

/// None is empty, so they are even if the axis is short.
std::vector<Piece> weighted_parts(const Piece& piece, std::size_t axis, const std::vector<double>& weights) {
  const auto all = piece.axes.at(axis);
  if (all.size() <= weights.size()) return even_parts(piece, axis, weights.size());
  std::vector<Piece> parts;
  double done = 0;
  for (auto begin = all.begin; const auto weight : weights) {
    done += weight;
    const auto later = weights.size() - parts.size() - 1;
    const auto wanted =
        all.begin + static_cast<std::uint64_t>(std::llround(done * static_cast<double>(all.size())));
    const auto end = later == 0 ? all.end : std::clamp(wanted, begin + 1, all.end - later);
    parts.push_back(with_extent(piece, axis, {std::exchange(begin, end), end}));
  }
  return parts;
}

class Cutter {
public:
  Cutter(const Footprints& footprints, const std::vector<Reduction>& reductions, const CutLimits& limits,
         const std::function<void()>& check_in)
      : footprints_(footprints),
        limits_(limits),
        check_in_(check_in),
        whole_(footprints.extent()),
        whole_bytes_(cost(whole_)),
        reductions_(reductions) {}

  Cut run() {
    const bool fits = whole_bytes_ <= limits_.device_bytes;
    if (!footprints_.obstacle().cause.empty()) return leave_whole(footprints_.obstacle(), whole_bytes_);

    const auto by_cost = [this](const Piece& piece) { return cost(piece); };
    const auto finest = std::ranges::max(unit_at(0), unit_at(1), {}, by_cost);
    const auto finest_bytes = cost(finest);
    const auto explanation = footprints_.explain_size(finest);
    if (!fits && finest_bytes > limits_.device_bytes) return leave_whole(explanation, finest_bytes);
    const bool gains_little = 2 * finest_bytes > whole_bytes_ && explanation.is_limit_of_analysis;
    if (fits && gains_little) return leave_whole(explanation, whole_bytes_);

    const bool spreads = !gains_little && (!fits || whole_bytes_ >= kWorthSpreading);
    const auto all = spreads ? shares(fits ? limits_.workers : limits_.devices) : std::vector{whole_};
    for (const auto& share : all) {
      cut_.shares.emplace_back();
      for (const auto& group : groups_of(share, all.size(), fits)) {
        if (cost(group) <= limits_.device_bytes) {
          emit(group);
        } else if (!divide(group, !hands_state_on(share))) {
          return give_up();
        }
      }
    }
    add_scratch();
    return std::move(cut_);
  }

private:
  std::uint64_t cost(const Piece& piece) const { return space_of(footprints_.reach(piece), limits_); }

  /// One block, at the start or in the middle, for one trip unless its state would outweigh the other trips.
  Piece unit_at(std::uint64_t halves) const {
    auto piece = whole_;
    for (auto& axis : piece.axes) axis = {axis.end * halves / 2, axis.end * halves / 2 + 1};
    const auto uncut = with_extent(piece, Piece::kTripAxis, whole_.trips());
    return footprints_.carried().loop != ptx::kNoLoop && cost(uncut) < cost(piece) ? uncut : piece;
  }

  Cut leave_whole(Hindrance reason, std::uint64_t needed) {
    cut_ = {.shares = std::vector<Cut::Share>(1), .reason = std::move(reason)};
    if (whole_bytes_ > limits_.device_bytes) cut_.shortfall = needed;
    emit(whole_);
    return std::move(cut_);
  }

  Cut give_up() {
    if (pieces_ <= kMostPieces) return leave_whole(footprints_.explain_size(too_large_), cost(too_large_));
    return leave_whole({fmt::format("it would take more than {} pieces", kMostPieces),
                        "have neighbouring blocks touch neighbouring bytes"},
                       whole_bytes_ / kMostPieces + limits_.device_bytes);
  }

  void emit(Piece piece) {
    check_in_();
    ++pieces_;
    auto footprint = footprints_.of(piece);
    auto& share = cut_.shares.back();
    for (const auto& [array, own] : footprint.arrays) {
      auto& total = share.total[array];
      share.is_reversible = share.is_reversible && array != kCarriedState &&
                            (is_reduced(array) || conflicts(own, total).empty());
      total.add(own);
    }
    if (piece.trips().end == whole_.trips().end) piece.axes[Piece::kTripAxis].end = Piece::kEndless;
    share.parts.push_back({piece, std::move(footprint)});
  }

  bool is_reduced(ArrayId array) const {
    return std::ranges::count(reductions_, array, &Reduction::array) > 0;
  }

  /// The bytes for which these shares would wait for one another, or that they would have to combine.
  std::uint64_t contested_among(const std::vector<Footprint>& shares) const {
    std::map<ArrayId, ArrayFootprint> earlier;
    std::uint64_t contested = 0;
    for (const auto& share : shares) {
      for (const auto& [array, own] : share.arrays) {
        auto& others = earlier[array];
        contested += conflicts(own, others).bytes() / (is_reduced(array) ? 4 : 1);
        others.add(own);
      }
    }
    return contested;
  }

  /// `count` of them, along the axis that leaves each least to move; in a tie, the one that is slowest in
  /// memory. Just one if they would mostly wait for one another's bytes.
  std::vector<Piece> shares(std::size_t count) const {
    std::vector best{whole_};
    auto least = std::numeric_limits<double>::infinity();
    for (std::size_t axis = 0; count > 1 && axis < whole_.axes.size(); ++axis) {
      if (whole_.axes.at(axis).size() == 1) continue;
      const bool is_weighted = limits_.weights && limits_.weights->parts.size() == count;
      auto parts = is_weighted ? weighted_parts(whole_, axis, limits_.weights->parts)
                               : even_parts(whole_, axis, count);
      std::vector<Footprint> reaches;
      double largest = 0;
      for (const auto& part : parts)
        largest = std::max(largest, traffic_of(reaches.emplace_back(footprints_.reach(part)), limits_));
      if (largest <= least && contested_among(reaches) <= whole_bytes_ / 8)
        best = std::move(parts), least = largest;
    }
    return best;
  }

  bool hands_state_on(const Piece& share) const {
    return footprints_.carried().loop != ptx::kNoLoop && share.trips() != whole_.trips();
  }

  /// Shares that hand state on go through their blocks a group at a time, so that they work at once, each
  /// on another group. That pays only if a group still fills a device, or if staging takes the time.
  std::vector<Piece> groups_of(const Piece& share, std::size_t shares, bool fits) const {
    if (!hands_state_on(share)) return {share};
    const auto blocks = std::span(share.axes).first(3);
    const auto axis =
        static_cast<std::size_t>(std::ranges::max_element(blocks, {}, &Extent::size) - blocks.begin());
    auto count = kGroupsForEachShare * shares;
    if (fits || !limits_.has_gpu())
      count = std::min(count, blocks[0].size() * blocks[1].size() * blocks[2].size() / limits_.processors);
    return even_parts(share, axis, std::max<std::uint64_t>(count, 1));
  }

  void add_scratch() {
    std::map<ArrayId, Region> earlier;
    for (std::size_t i = 0; i < cut_.shares.size(); ++i) {
      auto& share = cut_.shares[i];
      for (const auto& [array, own] : share.total) {
        if (array != kCarriedState && !is_reduced(array)) continue;
        if (array != kCarriedState && own.writes.overlaps(earlier[array])) {
          std::ranges::copy_if(reductions_, std::back_inserter(share.private_copies),
                               [array = array](const Reduction& one) { return one.array == array; });
          cut_.scratch.push_back({array, i, own.writes.hull().end});
        }
        earlier[array].add(own.writes);
      }
    }
    if (const auto& state = earlier[kCarriedState]; !state.empty())
      cut_.scratch.push_back({kCarriedState, std::nullopt, state.hull().end});
  }

  /// How far a slab can go from the start of `rest` within the budget; it tries `guess` first.
  std::uint64_t longest_slab(const Piece& rest, const Sweep& sweep, std::uint64_t guess) const {
    const auto [begin, end] = rest.axes.at(sweep.axis);
    const auto nearly = sweep.budget - (sweep.budget - sweep.kept) / 16;
    std::uint64_t fitting = 0, too_long = end - begin + 1;
    for (auto length = std::min(guess, too_long - 1); too_long - fitting > 1;) {
      const auto bytes = cost(with_extent(rest, sweep.axis, {begin, begin + length}));
      (bytes <= sweep.budget ? fitting : too_long) = length;
      if (bytes <= sweep.budget && bytes > nearly) break;
      // A near miss is tried again just inside; otherwise the range is halved.
      const bool is_near =
          bytes > sweep.budget && length == guess && bytes - sweep.budget < sweep.budget - nearly;
      length =
          is_near ? length - divide_up(length, 16) : std::min(2 * length, fitting + (too_long - fitting) / 2);
      length = std::max(length, fitting + 1);
    }
    return fitting;
  }

  bool sweep_through(Piece rest, const Sweep& sweep) {
    auto& extent = rest.axes.at(sweep.axis);
    for (auto length = sweep.length; extent.size() > 0; extent.begin += length) {
      const auto fitting = longest_slab(rest, sweep, length);
      length = std::max<std::uint64_t>(fitting, 1);
      const auto part = with_extent(rest, sweep.axis, {extent.begin, extent.begin + length});
      if (fitting > 0) emit(part);
      if ((fitting == 0 && !divide(part)) || pieces_ > kMostPieces) return false;
    }
    return true;
  }

  bool divide(const Piece& piece, bool is_share = false) {
    const auto sweep = best_sweep(footprints_, limits_, piece, is_share);
    if (!sweep) {
      too_large_ = piece;
      if (cost(piece) > limits_.device_bytes) return false;
      emit(piece);
      return true;
    }
    const std::function<bool(const Piece&, std::size_t)> each_box = [&](const Piece& part, std::size_t axes) {
      if (axes == 0) return sweep_through(part, *sweep);
      return std::ranges::all_of(even_parts(part, axes - 1, sweep->boxes.at(axes - 1)),
                                 [&](const Piece& box) { return each_box(box, axes - 1); });
    };
    return each_box(piece, piece.axes.size());
  }

  const Footprints& footprints_;
  CutLimits limits_;
  const std::function<void()>& check_in_;
  Piece whole_, too_large_;
  std::uint64_t whole_bytes_;
  const std::vector<Reduction>& reductions_;
  std::size_t pieces_ = 0;
  Cut cut_;
};

/// The same launch must be cut with the disk in mind if a share exceeds host memory, and either runs there or
/// has strips.
bool needs_cut_for_disk(const Cut& cut, const CutLimits& limits) {
  if (cut.shortfall) return false;
  return std::ranges::any_of(cut.shares, [&](const Cut::Share& share) {
    std::uint64_t bytes = 0;
    for (const auto& [array, own] : share.total) bytes += with_pages_filled(own.touched()).bytes();
    const auto has_strips = [](const Cut::Part& part) {
      return std::ranges::any_of(part.footprint.slices,
                                 [](const auto& slice) { return slice.shape.rows > 2; });
    };
    return bytes > (limits.works_on_host ? limits.host_bytes - limits.host_bytes / 64 : limits.host_bytes) &&
           (limits.works_on_host || std::ranges::any_of(share.parts, has_strips));
  });
}

CutLimits for_disk(CutLimits limits) {
  limits.is_for_disk = true;
  if (limits.works_on_host)
    limits.device_bytes = std::min(limits.device_bytes, room_for_pieces(limits.host_bytes));
  return limits;
}

}  // namespace

std::size_t Cut::pieces() const {
  std::size_t count = 0;
  for (const auto& share : shares) count += share.parts.size();
  return count;
}

bool Cut::carries_state() const {
  return std::ranges::count(scratch, kCarriedState, &Scratch::stands_for) > 0;
}

WantedIndices wanted_indices(const Footprints& footprints, const CutLimits& limits) {
  if (footprints.index_loads(0).empty()) return {};
  const auto bytes = space_of(footprints.reach(footprints.extent()));
  const auto room = for_disk(limits).device_bytes;
  // Every piece can take all of a table that is small beside it.
  return {footprints.index_loads(std::min(bytes, room) / 8),
          bytes > room || (limits.workers > 1 && bytes >= kWorthSpreading)};
}

Cut cut_launch(const Footprints& footprints, const CutLimits& limits, const std::function<void()>& check_in) {
  auto reductions = footprints.reductions();
  auto cut = Cutter(footprints, reductions, limits, check_in).run();
  if (needs_cut_for_disk(cut, limits)) {
    auto other = Cutter(footprints, reductions, for_disk(limits), check_in).run();
    if (other.shortfall && limits.works_on_host) {
      auto packed = for_disk(limits);
      packed.works_on_host = false;
      packed.device_bytes = std::min({limits.device_bytes, limits.host_bytes, kSparePoolBytes});
      if (auto third = Cutter(footprints, reductions, packed, check_in).run(); !third.shortfall)
        other = std::move(third), other.needs_pool = true;
    }
    other.is_for_disk = true;
    // What cannot be split may still fit, as the planner will find.
    if (!other.shortfall) {
      cut = std::move(other);
    } else if (limits.works_on_host) {
      cut.reason = std::move(other.reason);
    }
  }
  cut.weights = limits.weights;
  cut.outputs = footprints.outputs();
  cut.carried = footprints.carried();
  cut.reductions = std::move(reductions);
  cut.indirect_parameters = footprints.indirect_parameters();
  cut.variant = tailor(cut, footprints, limits.has_gpu());
  return cut;
}

bool is_as_good(const Cut& candidate, const Cut& incumbent) {
  const auto traffic = [](const Cut& cut) {
    std::uint64_t bytes = 0;
    for (const auto& share : cut.shares) {
      for (const auto& part : share.parts) {
        for (const auto& [array, own] : part.footprint.arrays)
          bytes += own.needed().bytes() + own.writes.bytes();
      }
    }
    return bytes;
  };
  const auto is_near = [](std::uint64_t own, std::uint64_t other) { return own <= other + other / 16; };
  return candidate.shortfall.has_value() == incumbent.shortfall.has_value() &&
         candidate.shares.size() == incumbent.shares.size() &&
         is_near(candidate.pieces(), incumbent.pieces()) && is_near(traffic(candidate), traffic(incumbent)) &&
         candidate.outputs.size() <= incumbent.outputs.size() &&
         candidate.variant.guards() * incumbent.variant.sites.size() <=
             2 * incumbent.variant.guards() * candidate.variant.sites.size();
}

Cut leave_whole(const Launch& launch, const CutLimits& limits, Hindrance reason) {
  Footprint footprint;
  footprint::Gathering gathering;
  for (const auto& [parameter, array, base, view] : launch.arrays)
    footprint.arguments.push_back({view, view.empty() ? 0 : gathering.add({array, view, view, 0, true})});
  gathering.finish(footprint);
  Cut cut{{{{{Piece::whole(launch.grid), footprint}}, footprint.arrays}}, launch.arrays, std::move(reason)};
  if (const auto bytes = space_of(footprint); bytes > limits.device_bytes) cut.shortfall = bytes;
  return cut;
}

}  // namespace outspan

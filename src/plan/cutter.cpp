#include "plan/cutter.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "plan/tailor.hpp"

namespace outspan {
namespace {

/// Bounds the time and memory that planning one launch takes.
constexpr std::size_t kMostPieces = 1 << 18;

std::uint64_t bytes_of(const Footprint& footprint) {
  std::uint64_t bytes = 0;
  for (const auto& [array, own] : footprint.arrays) {
    for (const auto range : own.touched().ranges()) bytes += slice_bytes(range);
  }
  return bytes;
}

Piece with_extent(Piece piece, std::size_t axis, Extent extent) {
  piece.axes.at(axis) = extent;
  return piece;
}

std::vector<Piece> even_parts(const Piece& piece, std::size_t axis, std::uint64_t count) {
  const auto [begin, end] = piece.axes.at(axis);
  count = std::min(count, end - begin);
  const auto edge = [&, begin = begin, end = end](std::uint64_t index) {
    return begin + static_cast<std::uint64_t>(__uint128_t{end - begin} * index / count);
  };
  std::vector<Piece> parts;
  for (std::uint64_t i = 0; i < count; ++i) parts.push_back(with_extent(piece, axis, {edge(i), edge(i + 1)}));
  return parts;
}

class Cutter {
public:
  Cutter(const Footprints& footprints, const CutLimits& limits, const std::function<void()>& check_in)
      : footprints_(footprints),
        limits_(limits),
        check_in_(check_in),
        whole_(footprints.extent()),
        whole_bytes_(cost(whole_)) {}

  Cut run() {
    const bool fits = whole_bytes_ <= limits_.device_bytes;
    if (!footprints_.obstacle().empty()) return leave_whole(footprints_.obstacle(), whole_bytes_);

    const auto finest =
        std::max(unit_at(0), unit_at(1), [&](const Piece& a, const Piece& b) { return cost(a) < cost(b); });
    const auto finest_bytes = cost(finest);
    const auto explanation = footprints_.explain_size(finest);
    if (finest_bytes > limits_.device_bytes) return leave_whole(explanation.text, finest_bytes);
    const bool gains_little = 2 * finest_bytes > whole_bytes_ && explanation.is_limit_of_analysis;
    if (fits && gains_little) return leave_whole(explanation.text, whole_bytes_);

    budget_ = budget_for(finest_bytes);
    const bool spreads = !gains_little && (!fits || whole_bytes_ >= kWorthSpreading);
    for (const auto& share :
         spreads ? shares(fits ? limits_.workers : limits_.devices) : std::vector{whole_}) {
      cut_.shares.emplace_back();
      if (cost(share) <= limits_.device_bytes) {
        emit(share);
      } else if (!divide(share)) {
        return pieces_ > kMostPieces
                   ? leave_whole(fmt::format("it would take more than {} pieces", kMostPieces),
                                 whole_bytes_ / kMostPieces + limits_.device_bytes)
                   : leave_whole(footprints_.explain_size(too_large_).text, cost(too_large_));
      }
    }
    return std::move(cut_);
  }

private:
  std::uint64_t cost(const Piece& piece) const { return bytes_of(footprints_.reach(piece)); }

  /// With room for two pieces, one is staged while the other runs. A GPU also copies both ways at once, so it
  /// gets room for four, provided that each still has the threads to fill it.
  std::uint64_t budget_for(std::uint64_t finest_bytes) const {
    const auto all = limits_.device_bytes;
    if (finest_bytes > all / 4) return all;
    if (!limits_.has_gpu() || finest_bytes > all / 16) return all / 2;
    // A span of trips keeps all of the grid's threads, and a box of blocks its share of them.
    const auto share =
        whole_.trips().size() > 1 ? 1 : static_cast<double>(all) / 4 / static_cast<double>(whole_bytes_);
    return footprints_.threads() * share >= static_cast<double>(limits_.resident_threads) ? all / 4 : all / 2;
  }

  /// One trip of one block, at the start or in the middle.
  Piece unit_at(std::uint64_t halves) const {
    auto piece = whole_;
    for (auto& axis : piece.axes) axis = {axis.end * halves / 2, axis.end * halves / 2 + 1};
    return piece;
  }

  Cut leave_whole(std::string reason, std::uint64_t needed) {
    cut_ = {.shares = std::vector<Cut::Share>(1), .reason = std::move(reason)};
    if (whole_bytes_ > limits_.device_bytes) cut_.shortfall = needed;
    emit(whole_);
    return std::move(cut_);
  }

  void emit(Piece piece) {
    check_in_();
    ++pieces_;
    auto footprint = footprints_.of(piece);
    auto& share = cut_.shares.back();
    for (const auto& [array, own] : footprint.arrays) {
      auto& total = share.total[array];
      total.reads.add(own.reads);
      total.writes.add(own.writes);
      total.overwrites.add(own.overwrites);
    }
    if (piece.trips().end == whole_.trips().end) piece.axes[Piece::kTripAxis].end = Piece::kEndless;
    share.parts.push_back({piece, std::move(footprint)});
  }

  /// The axis along which `count` even parts are smallest. In a tie, the one that is slowest in memory.
  std::optional<std::size_t> best_axis(const Piece& piece, std::uint64_t count) const {
    std::optional<std::size_t> best;
    auto least = kUnlimited;
    for (std::size_t axis = 0; axis < piece.axes.size(); ++axis) {
      if (piece.axes.at(axis).size() == 1) continue;
      std::uint64_t largest = 0;
      for (const auto& part : even_parts(piece, axis, count)) largest = std::max(largest, cost(part));
      if (largest <= least) best = axis, least = largest;
    }
    return best;
  }

  /// `count` of them, unless they would mostly wait for one another's bytes.
  std::vector<Piece> shares(std::size_t count) const {
    const auto axis = count > 1 ? best_axis(whole_, count) : std::nullopt;
    if (!axis) return {whole_};
    auto parts = even_parts(whole_, *axis, count);
    std::map<ArrayId, ArrayFootprint> earlier;
    std::uint64_t contested = 0;
    for (const auto& part : parts) {
      for (const auto& [array, own] : footprints_.reach(part).arrays) {
        auto& others = earlier[array];
        auto conflicts = own.writes & others.touched();
        conflicts.add(own.reads & others.writes);
        contested += conflicts.bytes();
        others.reads.add(own.reads);
        others.writes.add(own.writes);
      }
    }
    return contested > whole_bytes_ / 8 ? std::vector{whole_} : parts;
  }

  /// How far a piece can go from the start of `rest` within the budget; it tries `guess` first.
  std::uint64_t longest_prefix(const Piece& rest, std::size_t axis, std::uint64_t guess) const {
    const auto begin = rest.axes.at(axis).begin;
    std::uint64_t fitting = 0, too_long = rest.axes.at(axis).size() + 1;
    for (auto length = std::min(guess, too_long - 1); too_long - fitting > 1;) {
      const auto bytes = cost(with_extent(rest, axis, {begin, begin + length}));
      (bytes <= budget_ ? fitting : too_long) = length;
      if (bytes <= budget_ && bytes > budget_ - budget_ / 16 && length == guess) break;
      length = std::min(2 * length, fitting + (too_long - fitting) / 2);
    }
    return fitting;
  }

  bool divide(Piece rest) {
    const auto axis = best_axis(rest, 2);
    if (!axis) {
      too_large_ = rest;
      if (cost(rest) > limits_.device_bytes) return false;
      emit(rest);
      return true;
    }
    auto& extent = rest.axes.at(*axis);
    for (auto length = extent.size(); extent.size() > 0; extent.begin += length) {
      const auto fitting = longest_prefix(rest, *axis, length);
      length = std::max<std::uint64_t>(fitting, 1);
      const auto part = with_extent(rest, *axis, {extent.begin, extent.begin + length});
      if (fitting > 0) emit(part);
      if ((fitting == 0 && !divide(part)) || pieces_ > kMostPieces) return false;
    }
    return true;
  }

  const Footprints& footprints_;
  CutLimits limits_;
  const std::function<void()>& check_in_;
  Piece whole_, too_large_;
  std::uint64_t whole_bytes_, budget_ = 0;
  std::size_t pieces_ = 0;
  Cut cut_;
};

}  // namespace

std::size_t Cut::pieces() const {
  std::size_t count = 0;
  for (const auto& share : shares) count += share.parts.size();
  return count;
}

Cut cut_launch(const Footprints& footprints, const CutLimits& limits, const std::function<void()>& check_in) {
  auto cut = Cutter(footprints, limits, check_in).run();
  cut.outputs = footprints.outputs();
  if (limits.has_gpu()) cut.variant = tailor(cut, footprints);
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

Cut leave_whole(const Launch& launch, const CutLimits& limits, std::string reason) {
  Footprint footprint;
  for (const auto& argument : launch.arrays) {
    if (argument.view.empty()) continue;
    footprint.arrays[argument.array].reads.add(argument.view);
    footprint.arrays[argument.array].writes.add(argument.view);
  }
  Cut cut{{{{{Piece::whole(launch.grid), footprint}}, footprint.arrays}}, launch.arrays, std::move(reason)};
  if (const auto bytes = bytes_of(footprint); bytes > limits.device_bytes) cut.shortfall = bytes;
  return cut;
}

}  // namespace outspan

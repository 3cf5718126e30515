// Answers for one piece; analysis.cpp prepares them for the launch.
#include "footprint/footprints.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"

namespace outspan {

using namespace footprint;

namespace {

/// Evenly spaced stores of `bytes` bytes each.
struct Comb {
  Progression starts;
  Wide bytes = 0;
  ByteRange view;
};

ByteRange clipped(Wide begin, Wide end, ByteRange view) {
  const auto inside = [&](Wide offset) {
    return static_cast<std::uint64_t>(std::clamp<Wide>(offset, view.begin, view.end));
  };
  return {inside(begin), inside(end)};
}

/// Joins interleaved stores, such as those to the fields of a struct, and keeps what has no gaps.
Region solid_parts(std::vector<Comb> combs) {
  std::ranges::sort(combs, {}, [](const Comb& comb) {
    return std::tuple(comb.starts.step, comb.starts.count, comb.starts.first);
  });
  Region solid;
  for (auto comb = combs.begin(); comb != combs.end();) {
    auto [starts, bytes, view] = *comb;
    for (++comb;
         comb != combs.end() && comb->starts.step == starts.step && comb->starts.count == starts.count &&
         comb->view == view && comb->starts.first <= starts.first + bytes;
         ++comb) {
      bytes = std::max(bytes, comb->starts.first - starts.first + comb->bytes);
    }
    if (bytes >= starts.step)
      solid.add(clipped(starts.first, starts.first + (starts.count - 1) * starts.step + bytes, view));
  }
  return solid;
}

}  // namespace

Region ArrayFootprint::touched() const {
  auto all = reads;
  all.add(writes);
  return all;
}

Region ArrayFootprint::needed() const {
  auto all = writes - overwrites;
  all.add(reads);
  return all;
}

System Footprints::confined(System system, const SiteModel& model, const Piece& piece) const {
  for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
    const auto& symbol = axes_.at(axis);
    const auto [begin, end] = piece.axes.at(axis);
    if (symbol && (axis != Piece::kTripAxis || model.in_span_loop))
      system.bound(*symbol, {begin, Wide{end} - 1});
  }
  return system;
}

/// Of the first byte of an access.
std::optional<Interval> Footprints::offsets(const SiteModel& model, const Piece& piece) const {
  std::optional<Interval> hull;
  for (const auto& [system, origin, unit, is_constant] : model.shadows) {
    if (const auto units = confined(system, model, piece).bounds_of(kOffset)) {
      const Interval own{origin + unit * units->low, origin + unit * units->high};
      hull = hull.value_or(own) | own;
    }
  }
  return hull;
}

ByteRange Footprints::range(const SiteModel& model, const Piece& piece) const {
  const auto hull = offsets(model, piece);
  return hull && model.argument ? clipped(hull->low, hull->high + model.site.bytes, model.argument->view)
                                : ByteRange{};
}

Footprint Footprints::reach(const Piece& piece) const {
  Footprint footprint;
  const auto note = [&](const ptx::Site& site, ArrayId array, ByteRange bytes) {
    if (bytes.empty()) return;
    if (site.reads) footprint.arrays[array].reads.add(bytes);
    if (site.writes) footprint.arrays[array].writes.add(bytes);
  };
  for (const auto& model : sites_) {
    auto& site = footprint.sites.emplace_back();
    if (model.argument) site = {model.argument->array, range(model, piece)};
    note(model.site, site.array, site.range);
    if (model.site.space != ptx::Space::Unknown || !model.is_reached) continue;
    for (const auto& argument : model.site.reads_bank ? bank_ : arguments_)
      note(model.site, argument.array, argument.view);
  }
  for (const auto& [argument, doubt] : printed_) note({.reads = true}, argument.array, argument.view);
  return footprint;
}

Footprint Footprints::of(const Piece& piece) const {
  auto footprint = reach(piece);
  std::map<ArrayId, std::vector<Comb>> combs;
  for (const auto& model : sites_) {
    for (const auto& write : model.certain_writes) {
      if (const auto starts = confined(write.system, model, piece).values_of(write.value);
          starts && model.argument)
        combs[model.argument->array].push_back({*starts, model.site.bytes, model.argument->view});
    }
  }
  for (auto& [array, bytes] : footprint.arrays) bytes.overwrites = solid_parts(std::move(combs[array]));
  return footprint;
}

std::vector<ArrayArgument> Footprints::outputs() const {
  auto outputs = arguments_;
  std::erase_if(outputs, [&](const ArrayArgument& argument) {
    return std::ranges::none_of(sites_, [&](const SiteModel& model) {
      return model.is_reached && model.site.writes &&
             (model.site.space == ptx::Space::Unknown || model.site.parameter == argument.parameter);
    });
  });
  return outputs;
}

std::optional<std::uint32_t> Footprints::parameter_of(ptx::SiteId site) const {
  const auto& own = sites_[site].site;
  return own.space == ptx::Space::Argument ? std::optional(own.parameter) : std::nullopt;
}

Footprints::Explanation Footprints::explain_size(const Piece& piece) const {
  const auto ranges = reach(piece).sites;
  const auto widest =
      std::ranges::max_element(ranges, {}, [](const auto& site) { return site.range.size(); });
  const auto widest_bytes = widest == ranges.end() ? 0 : widest->range.size();
  const auto printed =
      std::ranges::max_element(printed_, {}, [](const auto& one) { return one.argument.view.size(); });
  if (printed != printed_.end() && printed->argument.view.size() > widest_bytes)
    return {printed->doubt, true};
  if (widest_bytes == 0) return {};
  const auto& model = sites_[static_cast<ptx::SiteId>(widest - ranges.begin())];
  if (!model.doubt.empty()) return {model.doubt, true};
  return {fmt::format("the accesses of a single block to {} at line {} spread over {}", model.label,
                      model.line, format_bytes(widest->range.size()))};
}

}  // namespace outspan

// Answers for one piece; analysis.cpp prepares them for the launch.
#include "footprint/footprints.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "footprint/overwrites.hpp"
#include "ptx/atomics.hpp"

namespace outspan {

using namespace footprint;

namespace {

/// Whether the site is the next element of the vector that `previous` is in, which one instruction moves.
bool continues(const ptx::Site& site, const ptx::Site& previous) {
  return site.lead == previous.lead + previous.bytes && site.alignment == previous.alignment &&
         site.space == previous.space && site.parameter == previous.parameter;
}

void add_to(Gathering::Use& use, const ptx::Site& site, const Addresses::Touched& touched) {
  if (site.reads) use.reads.add(touched.bytes);
  if (site.writes) use.writes.add(touched.bytes);
  if (touched.pitch != 0) use.pitch = touched.pitch;
}

ByteRange hull_of(const Gathering::Use& use) { return Region{use.reads.hull(), use.writes.hull()}.hull(); }

}  // namespace

const Bounds* Footprints::Scope::of(const SiteModel& model) const {
  if (!model.argument || (model.phase == Phase::First && !is_first) ||
      (model.phase == Phase::Last && !is_last))
    return nullptr;
  return model.phase == Phase::Own ? &inside : &outside;
}

Footprints::Scope Footprints::scope_of(const Piece& piece) const {
  Scope scope{.is_first = piece.trips().begin == 0, .is_last = piece.trips().end >= extent_.trips().end};
  for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
    if (!axes_.at(axis)) continue;
    const bool is_trips = axis == Piece::kTripAxis;
    const auto [begin, end] = piece.axes.at(axis);
    scope.inside.emplace_back(*axes_.at(axis),
                              Interval{begin, Wide{is_trips && scope.is_last ? Piece::kEndless : end} - 1});
    if (!is_trips) scope.outside.push_back(scope.inside.back());
  }
  for (const auto& [site, symbol, summary] : loads_) {
    const auto values = summary->over(hull(models_[raw(site)], scope));
    if (!values) continue;
    // Pieces that each read nearly all of a table are given exactly the same of it, so that it stays in
    // place.
    const auto all = summary->over({0, kLargestArray}).value_or(*values);
    if (8 * (Wide{values->high} - values->low) >= 7 * (Wide{all.high} - all.low)) continue;
    for (auto* bounds : {&scope.inside, &scope.outside})
      bounds->emplace_back(symbol, Interval{values->low, values->high});
  }
  return scope;
}

Addresses::Touched Footprints::touched(const SiteModel& model, const Scope& scope) {
  const auto* bounds = scope.of(model);
  return bounds == nullptr ? Addresses::Touched{} : model.addresses.touched(*bounds);
}

ByteRange Footprints::hull(const SiteModel& model, const Scope& scope) {
  const auto* bounds = scope.of(model);
  return bounds == nullptr ? ByteRange{} : model.addresses.hull(*bounds);
}

Gathering::Use Footprints::state_of(const Piece& piece, const Scope& scope) const {
  const auto& [x, y, z, trips] = piece.axes;
  const auto unit = carried_.block_bytes, height = extent_.axes[1].end, pitch = extent_.axes[0].end * unit;
  const auto planes = y.size() == height ? z.size() : 1;
  Region blocks;
  for (auto plane = z.begin; plane < z.end; plane += planes) {
    blocks.add_strip({static_cast<std::int64_t>((plane * height + y.begin) * pitch + x.begin * unit),
                      x.size() * unit, pitch, planes * y.size()});
  }
  return {kCarriedState, scope.is_first ? Region() : blocks, scope.is_last ? Region() : blocks, pitch};
}

Footprint Footprints::reach(const Piece& piece, const Scope& scope) const {
  Footprint footprint;
  Gathering gathering;
  const auto place = [&](Gathering::Use use) {
    const auto range = hull_of(use);
    return Footprint::Reach{range, range.empty() ? 0 : gathering.add(std::move(use))};
  };
  for (std::size_t next = 0; next < site_count_;) {
    const auto first = next;
    Gathering::Use use{models_[first].argument.value_or(ArrayArgument{}).array};
    do {
      const auto& model = models_[next++];
      const auto own = touched(model, scope);
      add_to(use, model.site, own);
      footprint.sites.push_back({own.bytes.hull()});
    } while (next < site_count_ && continues(models_[next].site, models_[next - 1].site));
    const auto slice = place(std::move(use)).slice;
    for (auto i = first; i < next; ++i) footprint.sites.at(i).slice = slice;
  }
  for (const auto& argument : arguments_) {
    Gathering::Use use{.array = argument.array, .must_be_plain = true};
    for (const auto& model : models_ | std::views::drop(site_count_)) {
      if (model.argument->parameter == argument.parameter) add_to(use, model.site, touched(model, scope));
    }
    footprint.arguments.push_back(place(std::move(use)));
  }
  if (carried_.loop != ptx::kNoLoop && !(scope.is_first && scope.is_last)) {
    footprint.sites.push_back(place(state_of(piece, scope)));
    footprint.arrays.try_emplace(kCarriedState);
  }
  gathering.finish(footprint);
  return footprint;
}

Footprint Footprints::reach(const Piece& piece) const { return reach(piece, scope_of(piece)); }

Footprint Footprints::of(const Piece& piece) const {
  const auto scope = scope_of(piece);
  auto footprint = reach(piece, scope);
  std::map<ArrayId, std::vector<Stores>> stores;
  for (const auto& model : models_) {
    const auto* bounds = scope.of(model);
    for (const auto& write : model.certain_writes) {
      if (const auto starts =
              bounds != nullptr ? confined(write.system, *bounds).values_of(write.value) : std::nullopt)
        stores[model.argument->array].push_back({*starts, model.site.bytes, model.argument->view});
    }
  }
  // No span reads state that an earlier one has not saved.
  for (auto& [array, own] : footprint.arrays)
    own.overwrites =
        array == kCarriedState ? own.writes : overwritten_by(std::move(stores[array])) & own.writes;
  for (auto& [array, shape, own] : footprint.slices)
    own.overwrites = own.writes & footprint.arrays.at(array).overwrites;
  return footprint;
}

std::vector<ArrayArgument> Footprints::outputs() const {
  auto outputs = arguments_;
  std::erase_if(outputs, [&](const ArrayArgument& argument) {
    return std::ranges::none_of(models_, [&](const SiteModel& model) {
      return model.is_reached && model.site.writes && model.argument &&
             model.argument->parameter == argument.parameter;
    });
  });
  return outputs;
}

std::vector<Reduction> Footprints::reductions() const {
  if (std::ranges::none_of(models_, [](const SiteModel& model) { return model.site.is_atomic(); })) return {};
  const auto scope = scope_of(extent_);
  std::vector<Reduction> found;
  std::vector<ArrayId> others;
  for (const auto& model : models_) {
    const auto& site = model.site;
    auto range = hull(model, scope);
    if (range.empty()) continue;
    const auto array = model.argument->array;
    const auto [origin, unit] = model.addresses.spacing();
    if (!site.is_atomic() || model.is_used || !ptx::neutral_element(site.atomic, site.bytes) ||
        origin % site.bytes != 0 || unit % site.bytes != 0) {
      others.push_back(array);
      continue;
    }
    range = range.clipped_to({round_up(range.begin, site.bytes), range.end / site.bytes * site.bytes});
    std::erase_if(found, [&](const Reduction& earlier) {
      if (earlier.array != array || !earlier.range.overlaps(range)) return false;
      if (earlier.operation != site.atomic || earlier.bytes != site.bytes) others.push_back(array);
      range = Region{range, earlier.range}.hull();
      return true;
    });
    found.push_back({array, range, site.atomic, site.bytes});
  }
  std::erase_if(found, [&](const Reduction& one) { return std::ranges::count(others, one.array) > 0; });
  return found;
}

/// A field of an array of structs is summarised without the other fields.
std::optional<Indices> Footprints::indices_of(const SiteModel& load) const {
  constexpr Wide kLargestStruct = 256;
  if (!load.argument || !load.is_reached) return std::nullopt;
  const auto bytes = load.site.bytes;
  const auto view = load.argument->view;
  auto [origin, period] = load.addresses.spacing();
  if (std::ranges::any_of(outputs(), [&](const ArrayArgument& output) {
        return output.array == load.argument->array && output.view.overlaps(view);
      }))
    return std::nullopt;
  if (period % bytes != 0) return std::nullopt;
  const bool is_alone = period == 0;
  if (is_alone || period > kLargestStruct) period = bytes;
  const auto first = is_alone ? origin : origin - floor_quotient(origin - view.begin, period) * period;
  if (first < view.begin || first + bytes > view.end) return std::nullopt;
  return Indices{load.argument->array,
                 static_cast<std::uint64_t>(first),
                 static_cast<std::uint64_t>(period),
                 is_alone ? 1 : static_cast<std::uint64_t>((view.end - bytes - first) / period + 1),
                 bytes,
                 !load.is_unsigned || bytes == 8};
}

Footprints::IndexLoads Footprints::index_loads(std::uint64_t bytes) const {
  const auto scope = scope_of(extent_);
  std::vector<ptx::SiteId> pending;
  for (const auto& model : models_) {
    if (!model.index_loads.empty() && hull(model, scope).size() > bytes)
      std::ranges::copy(model.index_loads, std::back_inserter(pending));
  }
  IndexLoads loads;
  while (!pending.empty()) {
    const auto id = pending.back();
    pending.pop_back();
    const auto& load = models_[raw(id)];
    const auto indices = loads.contains(id) ? std::nullopt : indices_of(load);
    if (!indices) continue;
    loads.emplace(id, *indices);
    std::ranges::copy(load.index_loads, std::back_inserter(pending));
  }
  return loads;
}

std::vector<std::uint32_t> Footprints::indirect_parameters() const {
  std::vector<std::uint32_t> parameters;
  for (const auto& model : models_) {
    if (model.is_reached && model.blame == Cause::Kind::Data) parameters.push_back(model.argument->parameter);
  }
  return parameters;
}

std::optional<std::uint32_t> Footprints::parameter_of(ptx::SiteId site) const {
  const auto& own = models_[raw(site)].site;
  return own.space == ptx::Space::Argument ? std::optional(own.parameter) : std::nullopt;
}

Footprints::Explanation Footprints::explain_size(const Piece& piece) const {
  const auto scope = scope_of(piece);
  const SiteModel* widest = nullptr;
  std::uint64_t most = 0;
  for (const auto& model : models_) {
    const auto [bytes, pitch] = touched(model, scope);
    if (const auto own = Packing::bytes_of(shape_of(bytes, pitch)); own > most) widest = &model, most = own;
  }
  if (widest == nullptr) return {};
  if (!widest->doubt.cause.empty()) return {widest->doubt, true};
  return {{fmt::format("the accesses of a single block to {} at line {} spread over {}", widest->label,
                       widest->line, format_bytes(most)),
           fmt::format("give each block less of {}, with smaller blocks or more of them", widest->label)}};
}

}  // namespace outspan

// Models each site of a launch.
#include "footprint/analysis.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "ptx/loops.hpp"

namespace outspan {

using namespace footprint;
using namespace ptx;

namespace {

std::map<SiteId, Interval> loaded_ranges(const Footprints::Summaries& summaries) {
  std::map<SiteId, Interval> ranges;
  for (const auto& [site, summary] : summaries) {
    const auto all = summary->over({0, kLargestArray}).value();
    ranges.emplace(site, Interval{all.low, all.high});
  }
  return ranges;
}

}  // namespace

Footprints::Analysis::Analysis(Footprints& result, const Program& program, const Launch& launch,
                               const std::vector<std::string>& labels, const Summaries& summaries)
    : result_(result),
      program_(program),
      launch_(launch),
      labels_(labels),
      semantics_(program, launch, loaded_ranges(summaries)),
      used_(program.used_values()) {
  for (const auto& [site, summary] : summaries) {
    const auto loaded = semantics_.form(program.sites[site].value);
    if (!loaded.is_constant())
      result.loads_.push_back({site, kept_.emplace_back(loaded.terms()[0].symbol), summary});
  }
}

void Footprints::Analysis::run() {
  for (std::size_t axis = 0; axis < 3; ++axis) result_.axes_.at(axis) = semantics_.block_index(axis);
  choose_span_loop();
  for (const auto& axis : result_.axes_) {
    if (axis) kept_.push_back(*axis);
  }
  auto& models = result_.models_;
  for (const auto& site : program_.sites) models.push_back(model_of(site));
  for (const auto& value : program_.values) {
    if (value.op == Op::ZeroExtend && program_[value.operands[0]].op == Op::Load)
      models[raw(program_[value.operands[0]].site())].is_unsigned = true;
  }
  for (std::size_t i = 0; i < result_.site_count_; ++i) {
    if (models[i].site.space == Space::Unknown && models[i].is_reached)
      add_chosen_arguments(SiteModel(models[i]));
  }
  add_printed_arrays();

  auto smallest = result_.extent_;
  for (auto& axis : smallest.axes) axis = {axis.end / 2, axis.end / 2 + 1};
  auto scope = result_.scope_of(smallest);
  scope.is_first = scope.is_last = true;
  for (auto& model : models) {
    if (const auto* bounds = scope.of(model)) model.addresses.find_rows(*bounds);
  }
  confirm_span_loop();
  result_.obstacle_ = find_obstacle();
  for (auto& model : models) {
    if (model.is_reached && model.argument && model.doubt.cause.empty())
      model.doubt = uncut_loop_around(model);
  }
}

void Footprints::Analysis::prove_safety() {
  semantics_.prepare(steering_values(program_, true));
  const auto whole = result_.scope_of(result_.extent_);
  for (const auto& model : result_.models_ | std::views::take(result_.site_count_)) {
    const auto& site = model.site;
    if (!site.may_touch_arrays()) {
      result_.safety_.push_back(safety_in_space(semantics_, program_, site,
                                                program_.size_of(site.space, launch_.dynamic_shared_bytes)));
    } else if (!model.is_reached || !model.argument) {
      result_.safety_.push_back({!model.is_reached, !model.is_reached});
    } else {
      const auto offsets = model.addresses.offsets(*whole.of(model));
      const auto [origin, unit] = model.addresses.spacing();
      result_.safety_.push_back({!offsets || stays_within(site, *offsets, model.argument->view),
                                 keeps_alignment(site, origin, unit)});
    }
  }
}

Footprints::SiteModel Footprints::Analysis::model_of(const Site& site) {
  const auto& access = program_[site.value];
  SiteModel model{.site = site, .line = access.line, .is_used = used_[site.value]};
  if (!site.may_touch_arrays()) return model;
  model.is_reached = semantics_.reaches(access.block) != kFalse;
  model.phase = phase_of(site);
  const auto argument = std::ranges::find(launch_.arrays, site.parameter, &ArrayArgument::parameter);
  if (site.space == Space::Argument && argument != launch_.arrays.end()) add_cases(model, *argument, false);
  return model;
}

void Footprints::Analysis::add_cases(SiteModel& model, const ArrayArgument& argument,
                                     bool is_one_of_several) {
  const auto& access = program_[model.site.value];
  auto& facts = semantics_.facts();
  model.argument = argument;
  model.label = labels_.at(argument.parameter);
  model.addresses = {model.site.bytes, argument.view};
  try {
    const auto offset = semantics_.exact(access.operands[0], true) - argument.base;
    auto reaches = semantics_.reaches(access.block);
    if (is_one_of_several)
      reaches = facts.all({reaches, facts.at_most(argument.view.begin, offset),
                           facts.at_most(offset + 1, argument.view.end)});
    if (const auto cause = facts.cause_of(offset)) {
      blame(model, *cause);
      model.index_loads = index_loads_behind(access.operands[0]);
    }
    auto cases = cases_of(facts, reaches, offset);
    model.is_reached = !cases.empty();
    for (auto& one : cases) {
      if (one.wraps_at && !model.blame)
        blame(model, {"a 32-bit value that may wrap round (compute it in size_t)", *one.wraps_at,
                      Cause::Kind::Wrap});
      if (!model.site.reads && one.is_exact) model.certain_writes.push_back(one);
      model.addresses.add(facts, std::move(one), kept_);
    }
  } catch (const Overflow&) {
    model.certain_writes.clear();
    model.addresses.give_up();
    blame(model, {"arithmetic on very large numbers", access.line});
  }
}

/// Where the pointer comes from does not matter: each argument gets the addresses that lie in its view.
void Footprints::Analysis::add_chosen_arguments(const SiteModel& model) {
  for (const auto& argument : launch_.arrays) {
    if (model.site.reads_bank && std::ranges::count(program_.bank_parameters, argument.parameter) == 0)
      continue;
    auto own = model;
    if (model.site.choices != 0) {
      add_cases(own, argument, true);
    } else {
      own.argument = argument;
      own.label = labels_.at(argument.parameter);
      own.addresses = {model.site.bytes, argument.view};
      own.addresses.give_up();
    }
    if (own.is_reached) result_.models_.push_back(std::move(own));
  }
}

void Footprints::Analysis::add_printed_arrays() {
  for (const auto& value : program_.values) {
    if (value.op != Op::Print) continue;
    const auto& parameters = program_.prints[value.immediate].parameters;
    for (const auto& argument : launch_.arrays) {
      if (std::ranges::count(parameters, argument.parameter) == 0 ||
          semantics_.reaches(value.block) == kFalse)
        continue;
      auto& model = result_.models_.emplace_back(
          SiteModel{.site = {.space = Space::Argument, .bytes = 1, .reads = true},
                    .line = value.line,
                    .argument = argument,
                    .is_reached = true,
                    .doubt = {fmt::format("line {} may print a string from anywhere in {}", value.line,
                                          labels_.at(argument.parameter)),
                              "copy the string to a local array, and print that"},
                    .addresses = {1, argument.view}});
      model.addresses.give_up();
    }
  }
}

/// The loads of arrays that integer arithmetic leads from, to the address or to the bounds of its counters.
std::vector<SiteId> Footprints::Analysis::index_loads_behind(ValueId address) const {
  std::vector<SiteId> loads;
  std::set<ValueId> seen;
  for (std::vector pending{address}; !pending.empty();) {
    const auto id = pending.back();
    pending.pop_back();
    const auto& value = program_[id];
    if (!seen.insert(id).second) continue;
    if (value.op == Op::Load) {
      const auto& site = program_.sites[value.site()];
      if (site.space == Space::Argument && !site.is_volatile) loads.push_back(value.site());
    } else if (value.op == Op::Phi && program_.is_header(value.block)) {
      const auto& loop = program_.loops[program_.blocks[value.block].loop];
      if (!step_of(program_, id, loop) && program_[value.operands[1]].op != Op::Load) continue;
      std::ranges::copy(value.operands, std::back_inserter(pending));
      for (const auto& exit : exits_of(program_, loop))
        pending.push_back(program_.blocks[exit.from].condition);
    } else if (value.op < Op::FAdd || value.op == Op::Phi) {
      pending.insert(pending.end(), value.operands.begin() + (value.op == Op::Select ? 1 : 0),
                     value.operands.end());
    }
  }
  return loads;
}

Footprints::Footprints(const Program& program, const Launch& launch, const std::vector<std::string>& labels,
                       bool proves_safety, const Summaries& summaries)
    : arguments_(launch.arrays),
      site_count_(program.sites.size()),
      extent_(Piece::whole(launch.grid)),
      threads_(static_cast<double>(volume(launch.grid)) * static_cast<double>(volume(launch.block))) {
  Analysis analysis(*this, program, launch, labels, summaries);
  analysis.run();
  if (proves_safety) analysis.prove_safety();
}

Region steering_parameters(const Program& program, bool for_safety) {
  const auto steers = steering_values(program, for_safety);
  Region bytes;
  for (const auto id : program.values.ids()) {
    const auto& value = program[id];
    if (steers[id] && value.op == Op::Parameter)
      bytes.add(ByteRange{value.immediate, value.immediate + value.bits / 8});
  }
  return bytes;
}

}  // namespace outspan

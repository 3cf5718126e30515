// Models each site of a launch, and finds what keeps the launch whole.
#include <fmt/format.h>

#include <algorithm>

#include "footprint/footprints.hpp"
#include "footprint/semantics.hpp"
#include "ptx/loops.hpp"
#include "ptx/spans.hpp"

namespace outspan {

using namespace footprint;
using namespace ptx;

class Footprints::Analysis {
public:
  Analysis(Footprints& result, const Program& program, const Launch& launch)
      : result_(result),
        program_(program),
        semantics_(program, launch),
        used_(program.used_values()),
        span_(find_span_loop(program)) {}

  void run(const std::vector<std::string>& labels) {
    for (std::size_t axis = 0; axis < 3; ++axis) result_.axes_.at(axis) = semantics_.block_index(axis);
    if (span_.loop != kNoLoop) result_.axes_[Piece::kTripAxis] = semantics_.trips(span_.loop).symbol;
    for (const auto& site : program_.sites) result_.sites_.push_back(model_of(site, labels));
    add_printed_arrays(labels);
    count_trips();
    for (auto& model : result_.sites_) {
      if (!model.is_reached) continue;
      if (result_.obstacle_.empty()) result_.obstacle_ = obstacle_in(model);
      if (model.doubt.empty()) model.doubt = uncut_loop_around(model);
    }
    const auto fence = std::ranges::find(program_.values, Op::Fence, &Value::op);
    if (result_.obstacle_.empty() && fence != program_.values.end())
      result_.obstacle_ = fmt::format(
          "line {} has a memory fence, through which blocks may hand data to one another", fence->line);
  }

  /// Comes last, so that the work on other spaces is not taken from the footprints.
  void prove_safety(const Launch& launch) {
    semantics_.prepare(steering_values(program_, true));
    for (const auto id : program_.sites.ids()) {
      const auto& model = result_.sites_[id];
      const auto& site = model.site;
      if (!site.may_touch_arrays()) {
        result_.safety_.push_back(safety_in_space(semantics_, program_, site,
                                                  program_.size_of(site.space, launch.dynamic_shared_bytes)));
      } else if (!model.is_reached || !model.argument) {
        result_.safety_.push_back({!model.is_reached, !model.is_reached});
      } else {
        const auto offsets = result_.offsets(model, result_.extent_);
        const auto is_aligned = [&](const Shadow& shadow) {
          return keeps_alignment(site, shadow.origin, shadow.is_constant ? 0 : shadow.unit);
        };
        result_.safety_.push_back({!offsets || stays_within(site, *offsets, model.argument->view),
                                   std::ranges::all_of(model.shadows, is_aligned)});
      }
    }
  }

private:
  SiteModel model_of(const Site& site, const std::vector<std::string>& labels) {
    const auto& access = program_[site.value];
    SiteModel model{.site = site, .line = access.line};
    if (!site.may_touch_arrays()) return model;
    const auto reaches = semantics_.reaches(access.block);
    model.is_reached = reaches != kFalse;
    model.in_span_loop = span_.loop != kNoLoop && program_.loops[span_.loop].contains(access.block);
    const auto argument = std::ranges::find(result_.arguments_, site.parameter, &ArrayArgument::parameter);
    if (site.space == Space::Unknown || argument == result_.arguments_.end()) return model;
    model.argument = *argument;
    model.label = labels.at(site.parameter);
    try {
      add_cases(model, reaches, semantics_.exact(access.operands[0], true) - argument->base);
    } catch (const Overflow&) {
      model.certain_writes.clear();
      model.shadows.resize(1);
      model.shadows[0] = {};
      model.shadows[0].system.bound(kOffset, {0, argument->view.end});
      blame(model, {"arithmetic on very large numbers", access.line});
    }
    return model;
  }

  void add_printed_arrays(const std::vector<std::string>& labels) {
    for (const auto& value : program_.values) {
      if (value.op != Op::Print) continue;
      const auto& parameters = program_.prints[value.immediate].parameters;
      for (const auto& argument : result_.arguments_) {
        if (std::ranges::count(parameters, argument.parameter) == 0 ||
            semantics_.reaches(value.block) == kFalse)
          continue;
        result_.printed_.push_back({argument, fmt::format("line {} may print a string from anywhere in {}",
                                                          value.line, labels.at(argument.parameter))});
      }
    }
  }

  static void blame(SiteModel& model, const Cause& cause) {
    model.may_wrap = cause.is_wrap;
    model.doubt = fmt::format("{} is indexed by {} at line {}", model.label, cause.phrase,
                              cause.line == 0 ? model.line : cause.line);
  }

  void add_cases(SiteModel& model, FormulaId reaches, const Form& offset) {
    const auto& facts = semantics_.facts();
    if (const auto cause = facts.cause_of(offset)) blame(model, *cause);
    auto cases = cases_of(facts, reaches, offset);
    model.is_reached = !cases.empty();
    for (auto& one : cases) {
      if (one.wraps_at && model.doubt.empty()) {
        blame(model, {"a 32-bit value that may wrap round (compute it in size_t)", *one.wraps_at, true});
      }
      Shadow shadow{one.system, one.value.constant(), std::max<Wide>(one.value.common_factor(), 1),
                    one.value.is_constant()};
      const auto units =
          (one.value - shadow.origin).mapped([&](Wide number) { return number / shadow.unit; });
      // The offset came from a 64-bit address.
      const auto farthest = (power_of_two(65) + magnitude(shadow.origin)) / shadow.unit;
      shadow.system.bound(kOffset, {-farthest, farthest});
      shadow.system.require(units - kOffset);
      shadow.system.require(Form(kOffset) - units);
      shadow.system.project(
          [&](Symbol symbol) { return symbol == kOffset || std::ranges::count(result_.axes_, symbol) > 0; });
      model.shadows.push_back(std::move(shadow));
      if (!model.site.reads && one.is_exact) model.certain_writes.push_back(std::move(one));
    }
  }

  /// Every span runs the code ahead of the loop again, which must then see what it saw the first time.
  std::string rereads_own_output() const {
    const auto whole = result_.reach(result_.extent_);
    for (const auto id : program_.sites.ids()) {
      const auto& model = result_.sites_[id];
      if (!model.argument || model.in_span_loop || whole.sites[id].range.empty()) continue;
      if (Region(whole.sites[id].range).overlaps(whole.arrays.at(model.argument->array).writes))
        return fmt::format("it may overwrite what line {} reads from {} ahead of it", model.line,
                           model.label);
    }
    return "";
  }

  void count_trips() {
    auto& trips = result_.extent_.axes[Piece::kTripAxis];
    if (span_.loop != kNoLoop) {
      const auto& known = semantics_.facts()[semantics_.trips(span_.loop).symbol];
      span_.obstacle = known.cause ? "the number of its trips is not known at launch" : rereads_own_output();
      if (span_.obstacle.empty()) {
        trips.end = static_cast<std::uint64_t>(known.range.high) + 1;
        return;
      }
    }
    result_.axes_[Piece::kTripAxis].reset();
    trips.end = 1;
  }

  std::string uncut_loop_around(const SiteModel& model) const {
    for (auto id = program_.blocks[program_[model.site.value].block].loop; id != kNoLoop;
         id = program_.loops[id].parent) {
      const auto& loop = program_.loops[id];
      if (span_.obstacle.empty() || !is_grid_stride(program_, loop)) continue;
      return fmt::format(
          "each block strides across {} in the loop at line {}, which cannot be cut because {}", model.label,
          line_of(program_, loop), span_.obstacle);
    }
    return "";
  }

  std::string obstacle_in(const SiteModel& model) const {
    const auto& site = model.site;
    if (site.space == Space::Unknown && !site.reads_bank)
      return fmt::format("the pointer at line {} cannot be traced to one argument", model.line);
    if (!model.argument) return "";
    if (site.is_atomic() && used_[site.value])
      return fmt::format(
          "line {} uses the result of an atomic on {}, which depends on the order of all threads", model.line,
          model.label);
    if (site.is_volatile)
      return fmt::format("line {} treats {} as volatile, through which blocks may wait for one another",
                         model.line, model.label);
    if (model.doubt.empty()) return "";

    const auto everywhere = result_.offsets(model, result_.extent_).value_or(Interval{});
    const bool wraps = model.may_wrap && everywhere.high - everywhere.low >= power_of_two(31);
    Piece first;
    first.axes.fill({0, 1});
    const bool scatters =
        !site.reads && 2 * result_.range(model, first).size() > result_.range(model, result_.extent_).size();
    return wraps || scatters ? model.doubt : "";
  }

  Footprints& result_;
  const Program& program_;
  Semantics semantics_;
  IdVector<ValueId, bool> used_;
  SpanLoop span_;
};

Footprints::Footprints(const Program& program, const Launch& launch, const std::vector<std::string>& labels,
                       bool proves_safety)
    : arguments_(launch.arrays),
      extent_(Piece::whole(launch.grid)),
      threads_(static_cast<double>(volume(launch.grid)) * static_cast<double>(volume(launch.block))) {
  std::ranges::copy_if(arguments_, std::back_inserter(bank_), [&](const ArrayArgument& argument) {
    return std::ranges::count(program.bank_parameters, argument.parameter) > 0;
  });
  Analysis analysis(*this, program, launch);
  analysis.run(labels);
  if (proves_safety) analysis.prove_safety(launch);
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

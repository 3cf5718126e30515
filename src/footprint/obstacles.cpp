// What keeps a launch whole, and what would let it split.
#include <fmt/format.h>

#include <algorithm>

#include "footprint/analysis.hpp"
#include "ptx/loops.hpp"

namespace outspan {

using namespace footprint;
using namespace ptx;

namespace {

std::string cure_for(Cause::Kind kind, const Site& site, const std::string& label) {
  switch (kind) {
    case Cause::Kind::Wrap: return "compute the index, and any counter in it, in size_t";
    case Cause::Kind::Loop:
      return "give the loop a bound that is known at launch, and index by a counter with an even step";
    case Cause::Kind::Data:
      return site.writes
                 ? fmt::format(
                       "turn the scatter into a gather, in which each thread writes its own elements of {}",
                       label)
                 : fmt::format(
                       "order the indices so that neighbouring threads read neighbouring parts of {}, "
                       "and keep them in an array that the launch does not write",
                       label);
    case Cause::Kind::Arithmetic: break;
  }
  return "form the index from sums, and from products, quotients and remainders by the launch's scalars";
}

}  // namespace

void Footprints::Analysis::blame(SiteModel& model, const Cause& cause) {
  model.blame = cause.kind;
  model.doubt = {fmt::format("{} is indexed by {} at line {}", model.label, cause.phrase,
                             cause.line == 0 ? model.line : cause.line),
                 cure_for(cause.kind, model.site, model.label)};
}

Hindrance Footprints::Analysis::obstacle_in(const SiteModel& model, const Scope& whole) const {
  const auto& site = model.site;
  if (site.space == Space::Unknown && !site.reads_bank && site.choices == 0) {
    return {fmt::format("the pointer at line {} cannot be traced to an argument", model.line),
            "pass each array as an argument of its own, and keep pointers out of memory"};
  }
  if (!model.argument) return {};
  if (site.is_atomic() && model.is_used && !is_retried_update(program_, site)) {
    return {
        fmt::format("line {} uses the result of an atomic on {}, which depends on the order of all threads",
                    model.line, model.label),
        "derive each thread's place from its index, or from a prefix sum that an earlier launch has made"};
  }
  if (site.is_volatile) {
    return {fmt::format("line {} treats {} as volatile, through which blocks may wait for one another",
                        model.line, model.label),
            "drop the volatile, and leave what needs other blocks' results to a second launch"};
  }
  if (!model.blame) return {};

  const auto everywhere = model.addresses.offsets(*whole.of(model)).value_or(Interval{});
  const bool wraps = model.blame == Cause::Kind::Wrap && everywhere.high - everywhere.low >= power_of_two(31);
  if (wraps || site.reads) return wraps ? model.doubt : Hindrance{};
  Piece first;
  first.axes.fill({0, 1});
  auto scope = result_.scope_of(first);
  scope.is_last = true;
  const bool scatters = 2 * touched(model, scope).bytes.bytes() > touched(model, whole).bytes.bytes();
  return scatters ? model.doubt : Hindrance{};
}

Hindrance Footprints::Analysis::find_obstacle() const {
  const auto whole = result_.scope_of(result_.extent_);
  for (const auto& model : result_.models_) {
    if (auto obstacle = model.is_reached ? obstacle_in(model, whole) : Hindrance{}; !obstacle.cause.empty())
      return obstacle;
  }
  const auto fence = std::ranges::find(program_.values, Op::Fence, &Value::op);
  if (fence == program_.values.end()) return {};
  return {fmt::format("line {} has a memory fence, through which blocks may hand data to one another",
                      fence->line),
          "leave what needs other blocks' results to a second launch"};
}

}  // namespace outspan

// How many trips a loop makes.
#include <algorithm>

#include "footprint/cases.hpp"
#include "footprint/semantics.hpp"
#include "ptx/loops.hpp"

namespace outspan::footprint {

using namespace ptx;

/// Reads each test that keeps a thread in the loop as "slack >= 0", where the slack shrinks steadily as
/// long as no counter wraps. Trip k then happens only if k = 0 or the slack of trip k - 1 was not negative.
/// By induction that holds if no counter wraps in those very trips, which is what `limit_by` proves.
class Semantics::TripCount {
public:
  TripCount(Semantics& semantics, const Loop& loop)
      : semantics_(semantics),
        program_(semantics.program_),
        facts_(semantics.facts_),
        loop_(loop),
        context_(semantics.reaches(loop.preheader)),
        trip_(facts_.add_symbol({0, kMostTrips})) {}

  Trips find() {
    const auto exits = exits_of(program_, loop_);
    if (exits.size() != 1) limits_.push_back(kUnknown);
    for (const auto& [from, stays_if] : exits) {
      const bool is_in_every_trip = program_.blocks[from].loop == program_.blocks[loop_.header].loop &&
                                    program_.precedes(from, loop_.latch);
      is_in_every_trip ? read_test(program_.blocks[from].condition, stays_if, 0)
                       : limits_.push_back(kUnknown);
    }
    facts_[trip_].range.high = last_trip_.value_or(kMostTrips);
    if (!last_trip_) {
      facts_[trip_].cause = {may_wrap_ ? "a counter that may wrap round (make it a size_t) in the loop"
                                       : "the counter of a loop that ends on data",
                             line_of(program_, loop_), may_wrap_ ? Cause::Kind::Wrap : Cause::Kind::Loop};
    }
    return {trip_, facts_.all(limits_)};
  }

private:
  static constexpr Wide kMostTrips = power_of_two(62);
  static constexpr int kDeepest = 12;

  /// A number that must stay in its type's range.
  struct Obligation {
    Form number;
    Interval range;
  };

  void read_test(ValueId id, bool truth, int depth) {
    const auto& value = program_[id];
    if (is_invariant(program_, id, loop_)) {
      limits_.push_back(facts_.any({facts_.at_most(trip_, 0), semantics_.when(id, truth)}));
    } else if (depth < kDeepest && value.op == Op::Xor && program_.constant(value.operands[1]) == 1) {
      read_test(value.operands[0], !truth, depth + 1);
    } else if (depth < kDeepest && value.op == (truth ? Op::And : Op::Or)) {
      for (const auto operand : value.operands) read_test(operand, truth, depth + 1);
    } else {
      try {
        obligations_.clear();
        const auto slack = slack_of(value, truth);
        if (!slack || !limit_by(*slack)) limits_.push_back(kUnknown);
      } catch (const Overflow&) {
        limits_.push_back(kUnknown);
      }
    }
  }

  std::optional<Form> slack_of(const Value& test, bool truth) {
    if (test.op == Op::LessS || test.op == Op::LessU) {
      const auto a = unwrapped(test.operands[0], test.op == Op::LessS, 0),
                 b = unwrapped(test.operands[1], test.op == Op::LessS, 0);
      if (!a || !b) return std::nullopt;
      return truth ? *b - *a - 1 : *a - *b;
    }
    if (test.op != Op::Equal || truth) return std::nullopt;
    const auto a = trend(test.operands[0], 0), b = trend(test.operands[1], 0);
    if (!a || !b) return std::nullopt;
    // The gap closes exactly, without being stepped over, if the step divides it.
    const unsigned bits = program_[test.operands[0]].bits;
    auto gap = reduced(*a - *b, bits);
    if (gap.factor_of(trip_) > 0) gap = gap * -1;
    const auto step = -gap.factor_of(trip_);
    if (step == 0) return std::nullopt;
    const auto start = facts_.exact(gap.with(trip_, 0), bits, false, test.line);
    if (is_possible(facts_, facts_.all({context_, facts_.at_most(1, facts_.divide(start, step).remainder)})))
      return std::nullopt;
    return start.plus(Form(trip_) + 1, -step);
  }

  /// The value modulo 2^bits, as its value in the first trip plus a multiple of the trip.
  std::optional<Form> trend(ValueId id, int depth) {
    const auto& value = program_[id];
    if (is_invariant(program_, id, loop_)) return semantics_.form(id);
    if (value.op == Op::Phi && value.block == loop_.header) {
      const auto step = semantics_.step(id);
      return step ? std::optional(semantics_.form(value.operands[0]).plus(trip_, *step)) : std::nullopt;
    }
    if (depth < kDeepest && value.op == Op::Load && semantics_.loaded_.contains(value.site())) {
      // Nothing writes it, so it is the same in every trip if its place is.
      const auto address = trend(value.operands[0], depth + 1);
      if (address && address->factor_of(trip_) == 0) return semantics_.form(id);
    }
    if (depth == kDeepest || !is_pure(value.op)) return std::nullopt;
    if (value.op == Op::SignExtend || value.op == Op::ZeroExtend)
      return unwrapped(value.operands[0], value.op == Op::SignExtend, depth + 1);
    auto a = trend(value.operands.front(), depth + 1);
    if (value.op == Op::Truncate || !a) return a;
    const auto b = trend(value.operands.back(), depth + 1);
    if (!b) return std::nullopt;
    if (value.op == Op::Add || value.op == Op::Sub) return a->plus(*b, value.op == Op::Add ? 1 : -1);
    if (value.op == Op::Mul && (a->is_constant() || b->is_constant()))
      return reduced(b->is_constant() ? *a * b->constant() : *b * a->constant(), value.bits);
    if (value.op == Op::Shl && b->is_constant() && b->constant() >= 0 && b->constant() < value.bits)
      return reduced(*a * power_of_two(static_cast<unsigned>(b->constant())), value.bits);
    return std::nullopt;
  }

  /// The value itself, on condition that it never wraps.
  std::optional<Form> unwrapped(ValueId id, bool is_signed, int depth) {
    const auto& value = program_[id];
    const auto modular = trend(id, depth);
    if (!modular) return std::nullopt;
    const auto step = reduced(*modular, value.bits).factor_of(trip_);
    auto number =
        facts_.exact(reduced(modular->with(trip_, 0), value.bits), value.bits, is_signed, value.line)
            .plus(trip_, step);
    if (step != 0) obligations_.push_back({number, Interval::of_type(value.bits, is_signed)});
    return number;
  }

  bool limit_by(const Form& slack) {
    const auto shrinkage = -slack.factor_of(trip_);
    if (shrinkage <= 0) return false;
    const auto previous = slack.with(trip_, Form(trip_) - 1);
    const auto went_on = facts_.at_most(0, previous);
    for (const auto& [number, range] : obligations_) {
      const auto wraps = number.factor_of(trip_) > 0 ? facts_.at_most(range.high + 1, number)
                                                     : facts_.at_most(number, range.low - 1);
      if (!is_possible(facts_, facts_.all({context_, went_on, wraps}))) continue;
      may_wrap_ = !facts_.cause_of(slack);
      return false;
    }
    // A guard ahead of the loop usually makes the first trip no exception.
    const auto first = previous.with(trip_, 0);
    const bool is_guarded = !is_possible(facts_, facts_.all({context_, facts_.at_most(first, -1)}));
    limits_.push_back(is_guarded ? went_on : facts_.any({facts_.at_most(trip_, 0), went_on}));
    const auto last = std::clamp<Wide>(floor_quotient(facts_.range_of(first).high, shrinkage), 0, kMostTrips);
    if (!facts_.cause_of(slack) || last < power_of_two(16))
      last_trip_ = std::min(last, last_trip_.value_or(last));
    return true;
  }

  Semantics& semantics_;
  const Program& program_;
  Facts& facts_;
  const Loop& loop_;
  FormulaId context_;
  Symbol trip_;
  std::vector<Obligation> obligations_;
  std::vector<FormulaId> limits_;
  std::optional<Wide> last_trip_;
  bool may_wrap_ = false;
};

const Semantics::Trips& Semantics::trips(LoopId loop) {
  if (!trips_.contains(loop)) trips_.emplace(loop, TripCount(*this, program_.loops[loop]).find());
  return trips_.at(loop);
}

}  // namespace outspan::footprint

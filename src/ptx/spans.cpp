#include "ptx/spans.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "ptx/fold.hpp"
#include "ptx/loops.hpp"
#include "ptx/passes.hpp"

namespace outspan::ptx {
namespace {

/// How many operations may lie between a loop's counters and its test.
constexpr int kDeepestTest = 10;

/// Why the effect `value` rules out running `loop` in spans; empty if it does not.
std::string obstacle_in(const Program& program, const Value& value, const Loop& loop) {
  if (!has_effect(value.op) || value.op == Op::Print) return "";
  const bool before = value.block < loop.header, inside = loop.contains(value.block);
  if (!accesses_memory(value.op)) {
    const bool harmless = before || (inside && value.op != Op::Barrier);
    return harmless ? "" : fmt::format("line {} must run in step with the whole loop", value.line);
  }
  const auto& site = program.sites[value.site()];
  if (site.may_touch_arrays()) {
    return inside && site.space == Space::Argument
               ? ""
               : fmt::format("line {} writes outside the loop", value.line);
  }
  return before || site.is_library_scratch || site.saved_register
             ? ""
             : fmt::format("line {} keeps state in {} memory", value.line,
                           site.space == Space::Shared ? "shared" : "local");
}

/// Whether `id` can be computed for any trip without running the trips before it.
bool follows_from_counters(const Program& program, ValueId id, const Loop& loop, int deepest, int depth = 0) {
  const auto& value = program[id];
  if (!loop.contains(value.block) || (value.op == Op::Phi && value.block == loop.header)) return true;
  const int next = value.op == Op::Result ? depth : depth + 1;
  return depth < deepest && is_pure(value.op) &&
         std::ranges::all_of(
             value.operands,
             [&](ValueId operand) { return follows_from_counters(program, operand, loop, deepest, next); });
}

std::string obstacle_to_counting(const Program& program, const Loop& loop, int deepest) {
  for (const auto phi : program.blocks[loop.header].phis) {
    if (!step_of(program, phi, loop)) return "it carries a value from one trip to the next";
  }
  const auto exits = exits_of(program, loop);
  if (exits.size() != 1 || exits[0].from != loop.latch) return "it can be left in the middle of a trip";
  if (!follows_from_counters(program, program.blocks[loop.latch].condition, loop, deepest))
    return "it ends on data";
  return "";
}

std::string obstacle_to(const Program& program, const Loop& loop) {
  if (auto obstacle = obstacle_to_counting(program, loop, kDeepestTest); !obstacle.empty()) return obstacle;
  for (const auto& value : program.values) {
    if (auto obstacle = obstacle_in(program, value, loop); !obstacle.empty()) return obstacle;
  }
  return "";
}

class SpanRewrite {
public:
  SpanRewrite(Program& program, const Loop& loop) : program_(program), loop_(loop) {
    const auto first = leaf(Op::Special, raw(Special::FirstTrip), 64);
    const auto is_first_span = at_start(Op::Equal, 1, {first, leaf(Op::Constant, 0, 64)});
    const auto previous = ahead(Op::Sub, 64, {first, leaf(Op::Constant, 1, 64)});
    auto& latch = program.blocks[loop.latch];
    const bool stays_if = latch.successors[0] == loop.header;
    const auto staying = [&](ValueId condition, BlockId block) {
      return stays_if ? condition : add(Op::Xor, 1, {condition, leaf(Op::Constant, 1, 1)}, block);
    };

    if (program.uses(Op::Print)) print_once(is_first_span, staying(latch.condition, loop.latch));

    // A thread enters if the trip before the span would have gone round again.
    const auto would_stay = staying(in_trip(latch.condition, previous), loop.preheader);
    program.blocks[loop.preheader].condition = ahead(Op::Or, 1, {is_first_span, would_stay});
    program.blocks[loop.preheader].successors = {loop.header, kNoBlock};

    std::vector<ValueId> starts;
    const auto phis = program.blocks[loop.header].phis;
    std::ranges::transform(phis, std::back_inserter(starts),
                           [&](ValueId phi) { return in_trip(phi, first); });
    for (std::size_t i = 0; i < phis.size(); ++i) program.values[phis[i]].operands[0] = starts[i];

    const auto trip = program.values.add({.op = Op::Phi, .bits = 64, .block = loop.header});
    program.blocks[loop.header].phis.push_back(trip);
    const auto next = add(Op::Add, 64, {trip, leaf(Op::Constant, 1, 64)}, loop.latch);
    program.values[trip].operands = {first, next};
    const auto in_span = add(Op::LessU, 1, {next, leaf(Op::Special, raw(Special::EndTrip), 64)}, loop.latch);
    latch.condition = add(Op::And, 1, {staying(latch.condition, loop.latch), in_span}, loop.latch);
    if (!stays_if) std::swap(latch.successors[0], latch.successors[1]);
  }

private:
  /// Outside the loop, a thread prints only in one span: after the loop in that where it really ends, and
  /// elsewhere in the first.
  void print_once(ValueId is_first_span, ValueId stays) {
    IdVector<BlockId, ValueId> is_due(program_.blocks.size(), is_first_span);  // at the end of each block
    is_due[loop_.latch] = add(Op::Xor, 1, {stays, leaf(Op::Constant, 1, 1)}, loop_.latch);
    for (const auto id : id_range(successor(loop_.latch), program_.blocks.end_id())) {
      auto& block = program_.blocks[id];
      if (program_.is_header(id)) {
        is_due[id] = is_due[block.predecessors.front()];
        continue;
      }
      Value phi{.op = Op::Phi, .bits = 1, .block = id};
      for (const auto from : block.predecessors) phi.operands.push_back(is_due[from]);
      block.phis.push_back(is_due[id] = program_.values.add(std::move(phi)));
    }
    for (auto& value : program_.values) {
      if (value.op == Op::Print && !loop_.contains(value.block)) value.operands[2] = is_due[value.block];
    }
  }

  ValueId leaf(Op op, std::uint64_t immediate, unsigned bits) {
    return program_.values.add({.op = op, .bits = bits, .immediate = immediate});
  }

  ValueId add(Op op, unsigned bits, std::vector<ValueId> operands, BlockId block) {
    const auto id =
        program_.values.add({.op = op, .bits = bits, .operands = std::move(operands), .block = block});
    program_.blocks[block].body.push_back(id);
    return id;
  }

  ValueId ahead(Op op, unsigned bits, std::vector<ValueId> operands) {
    return add(op, bits, std::move(operands), loop_.preheader);
  }

  ValueId at_start(Op op, unsigned bits, std::vector<ValueId> leaves) {
    const auto id = add(op, bits, std::move(leaves), BlockId{});
    auto& body = program_.blocks.front().body;
    std::ranges::rotate(body, body.end() - 1);
    return id;
  }

  ValueId narrowed(ValueId id, unsigned bits) {
    return program_[id].bits == bits ? id : ahead(Op::Truncate, bits, {id});
  }

  /// Computes, ahead of the loop, what `id` is in the given trip.
  ValueId in_trip(ValueId id, ValueId trip) {
    const Value value = program_[id];
    if (!loop_.contains(value.block)) return id;
    auto& known = copies_[{id, trip}];
    if (known) return *known;
    auto result = kNoValue;
    if (value.op == Op::Phi) {
      result = value.operands[0];
      for (const auto& term : step_of(program_, id, loop_).value_or(std::vector<StepTerm>{})) {
        const auto total =
            ahead(Op::Mul, value.bits,
                  {narrowed(trip, value.bits), narrowed(in_trip(term.value, trip), value.bits)});
        result = ahead(term.subtracted ? Op::Sub : Op::Add, value.bits, {result, total});
      }
    } else {
      auto operands = value.operands;
      for (auto& operand : operands) operand = in_trip(operand, trip);
      result = ahead(value.op, value.bits, std::move(operands));
      program_.values[result].immediate = value.immediate;
    }
    known = result;
    return result;
  }

  Program& program_;
  Loop loop_;
  std::map<std::pair<ValueId, ValueId>, std::optional<ValueId>> copies_;
};

}  // namespace

SpanLoop find_span_loop(const Program& program) {
  SpanLoop result;
  for (const auto id : program.loops.ids()) {
    const auto& loop = program.loops[id];
    const bool touches_arrays = std::ranges::any_of(program.sites, [&](const Site& site) {
      return site.may_touch_arrays() && loop.contains(program[site.value].block);
    });
    if (loop.parent != kNoLoop || !touches_arrays) continue;
    result.obstacle = obstacle_to(program, loop);
    if (result.obstacle.empty()) return {.loop = id};
  }
  return result;
}

Program with_spans(Program program, LoopId loop) {
  if (loop == kNoLoop) return program;
  // A native program folds less than its model, so its test may be deeper.
  if (const auto obstacle = obstacle_to_counting(program, program.loops[loop], 2 * kDeepestTest);
      !obstacle.empty())
    throw InternalError(fmt::format("A loop was cut although {}. Please report it.", obstacle));
  const SpanRewrite rewrite(program, program.loops[loop]);
  simplify(program);
  return program;
}

Program with_spans(Program program) {
  const auto loop = find_span_loop(program).loop;
  return with_spans(std::move(program), loop);
}

}  // namespace outspan::ptx

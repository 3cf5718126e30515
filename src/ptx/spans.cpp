#include "ptx/spans.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "ptx/editor.hpp"
#include "ptx/loops.hpp"
#include "ptx/passes.hpp"

namespace outspan::ptx {
namespace {

/// How many operations may lie between a loop's counters and its test.
constexpr int kDeepestTest = 10;

/// Whether `value` rules out running `loop` in spans that keep nothing.
bool is_in_the_way(const Program& program, const Value& value, const Loop& loop) {
  if (!has_effect(value.op) || value.op == Op::Print) return false;
  const bool before = value.block < loop.header, inside = loop.contains(value.block);
  if (!accesses_memory(value.op)) return !before && (!inside || value.op == Op::Barrier);
  const auto& site = program.sites[value.site()];
  if (site.may_touch_arrays())
    return !inside || site.may_touch(Space::Shared) || site.may_touch(Space::Local);
  return !before && !site.is_library_scratch && !site.saved_register;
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

bool only_counts(const Program& program, const Loop& loop, int deepest) {
  const auto exits = exits_of(program, loop);
  return std::ranges::all_of(program.blocks[loop.header].phis,
                             [&](ValueId phi) { return step_of(program, phi, loop).has_value(); }) &&
         exits.size() == 1 && exits[0].from == loop.latch &&
         follows_from_counters(program, program.blocks[loop.latch].condition, loop, deepest);
}

/// Outside the loop, a thread prints only in one span: after the loop in that where it really ends, and
/// elsewhere in the first.
void print_once(Program& program, const Loop& loop, ValueId is_first_span, ValueId stays) {
  Editor editor(program);
  IdVector<BlockId, ValueId> is_due(program.blocks.size(), is_first_span);  // at the end of each block
  is_due[loop.latch] = editor.negation(loop.latch, stays);
  for (const auto id : id_range(successor(loop.latch), program.blocks.end_id())) {
    const auto& edges = program.blocks[id].predecessors;
    if (program.is_header(id)) {
      is_due[id] = is_due[edges.front()];
      continue;
    }
    std::vector<ValueId> incoming;
    for (const auto from : edges) incoming.push_back(is_due[from]);
    is_due[id] = editor.add(id, Op::Phi, 1, std::move(incoming));
  }
  for (auto& value : program.values) {
    if (value.op == Op::Print && !loop.contains(value.block)) value.operands[2] = is_due[value.block];
  }
}

/// Computes, ahead of a loop, what follows from its counters in one trip.
class Forecast {
public:
  Forecast(Program& program, const Loop& loop, ValueId trip) : program_(program), loop_(loop), trip_(trip) {}

  ValueId of(ValueId id) {
    auto value = program_[id];
    if (!loop_.contains(value.block)) return id;
    if (const auto known = copies_.find(id); known != copies_.end()) return known->second;
    if (value.op != Op::Phi) {
      for (auto& operand : value.operands) operand = of(operand);
      return copies_[id] = Editor(program_).add(loop_.preheader, std::move(value));
    }
    Editor editor(program_);
    const auto narrowed = [&](ValueId wide) { return editor.resized(loop_.preheader, wide, value.bits); };
    auto result = value.operands[0];
    for (const auto& term : step_of(program_, id, loop_).value_or(std::vector<StepTerm>{})) {
      const auto total =
          editor.add(loop_.preheader, Op::Mul, value.bits, {narrowed(trip_), narrowed(of(term.value))});
      result = editor.add(loop_.preheader, term.subtracted ? Op::Sub : Op::Add, value.bits, {result, total});
    }
    return copies_[id] = result;
  }

private:
  Program& program_;
  const Loop& loop_;
  ValueId trip_;
  std::map<ValueId, ValueId> copies_;
};

/// The latch's condition, or its negation: whichever holds for a thread that goes round again.
ValueId staying(Program& program, const Loop& loop, ValueId condition, BlockId block) {
  return program.blocks[loop.latch].successors[0] == loop.header ? condition
                                                                 : Editor(program).negation(block, condition);
}

}  // namespace

LoopId find_span_loop(const Program& program) {
  for (const auto id : program.loops.ids()) {
    const auto& loop = program.loops[id];
    const auto is_inside = [&](const Site& site) {
      return site.may_touch_arrays() && loop.contains(program[site.value].block);
    };
    if (loop.parent == kNoLoop && std::ranges::any_of(program.sites, is_inside) &&
        only_counts(program, loop, kDeepestTest) &&
        std::ranges::none_of(program.values,
                             [&](const Value& value) { return is_in_the_way(program, value, loop); }))
      return id;
  }
  return kNoLoop;
}

ValueId test_for_first_span(Program& program) {
  Editor editor(program);
  const auto id =
      editor.add(BlockId{}, Op::Equal, 1, {editor.special(Special::FirstTrip, 64), editor.number(0, 64)});
  auto& body = program.blocks.front().body;
  std::ranges::rotate(body, body.end() - 1);
  return id;
}

void confine_to_span(Program& program, const Loop& loop, const std::vector<ValueId>& counters) {
  Editor editor(program);
  const auto first = editor.special(Special::FirstTrip, 64);
  Forecast at_first(program, loop, first);
  std::vector<ValueId> starts;
  for (const auto phi : counters) starts.push_back(at_first.of(phi));
  for (std::size_t i = 0; i < counters.size(); ++i) program.values[counters[i]].operands[0] = starts[i];

  const auto trip = editor.add(loop.header, Op::Phi, 64, {});
  const auto next = editor.add(loop.latch, Op::Add, 64, {trip, editor.number(1, 64)});
  program.values[trip].operands = {first, next};
  const auto in_span = editor.add(loop.latch, Op::LessU, 1, {next, editor.special(Special::EndTrip, 64)});
  auto& latch = program.blocks[loop.latch];
  latch.condition =
      editor.add(loop.latch, Op::And, 1, {staying(program, loop, latch.condition, loop.latch), in_span});
  if (latch.successors[0] != loop.header) std::swap(latch.successors[0], latch.successors[1]);
}

Program with_spans(Program program, LoopId id) {
  if (id == kNoLoop) return program;
  const auto loop = program.loops[id];
  // A native program folds less than its model, so its test may be deeper.
  if (!only_counts(program, loop, 2 * kDeepestTest))
    throw InternalError("A loop counts differently for the GPU than for the analysis. Please report it.");
  Editor editor(program);
  const auto is_first_span = test_for_first_span(program), test = program.blocks[loop.latch].condition;
  if (program.uses(Op::Print))
    print_once(program, loop, is_first_span, staying(program, loop, test, loop.latch));

  // A thread enters if the trip before the span would have gone round again.
  const auto previous =
      editor.add(loop.preheader, Op::Sub, 64, {editor.special(Special::FirstTrip, 64), editor.number(1, 64)});
  const auto would_stay = staying(program, loop, Forecast(program, loop, previous).of(test), loop.preheader);
  program.blocks[loop.preheader].condition =
      editor.add(loop.preheader, Op::Or, 1, {is_first_span, would_stay});
  program.blocks[loop.preheader].successors = {loop.header, kNoBlock};
  confine_to_span(program, loop, std::vector(program.blocks[loop.header].phis));
  simplify(program);
  return program;
}

Program with_spans(Program program) {
  const auto loop = find_span_loop(program);
  return with_spans(std::move(program), loop);
}

}  // namespace outspan::ptx

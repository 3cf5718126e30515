#include "footprint/semantics.hpp"

#include <algorithm>
#include <cstring>

#include "ptx/fold.hpp"
#include "ptx/loops.hpp"

namespace outspan::footprint {

using namespace ptx;

namespace {

constexpr Wide kLargestTable = 4096;

}  // namespace

IdVector<ValueId, bool> steering_values(const Program& program, bool all_spaces) {
  std::vector<ValueId> roots;
  for (const auto& site : program.sites) {
    if (site.space == Space::Argument || site.choices != 0 || (all_spaces && site.space != Space::Unknown))
      roots.push_back(program[site.value].operands[0]);
  }
  for (const auto& block : program.blocks) {
    if (block.condition != kNoValue) roots.push_back(block.condition);
  }
  // What is loaded from a table of constants depends on where.
  for (std::size_t known = 0;;) {
    auto steers = program.inputs_of(roots);
    std::size_t tables = 0;
    for (const auto& site : program.sites) {
      if (site.space == Space::Constant && steers[site.value])
        ++tables, roots.push_back(program[site.value].operands[0]);
    }
    if (std::exchange(known, tables) == tables) return steers;
  }
}

Semantics::Semantics(const Program& program, const Launch& launch, std::map<SiteId, Interval> loaded)
    : program_(program),
      launch_(launch),
      loaded_(std::move(loaded)),
      forms_(program.values.size()),
      entries_(program.blocks.size()) {
  for (std::size_t axis = 0; axis < 3; ++axis) {
    thread_.at(axis) = facts_.add_symbol({0, launch.block.at(axis) - 1});
    block_.at(axis) = facts_.add_symbol({0, launch.grid.at(axis) - 1});
  }
  prepare(steering_values(program, false));
}

void Semantics::prepare(const IdVector<ValueId, bool>& values) {
  for (const auto id : program_.values.ids()) {
    if (!values[id]) continue;
    if (program_[id].bits > 1) {
      form(id);
    } else {
      when(id, true);
      when(id, false);
    }
  }
}

Form Semantics::form(ValueId id) {
  auto& known = forms_[id];
  if (known) return *known;
  try {
    known = reduced(evaluate(id), std::max(program_[id].bits, 2U));
    facts_.range_of(*known);
  } catch (const Overflow&) {
    known = unknown(program_[id], "arithmetic on very large numbers");
  }
  return *known;
}

Form Semantics::exact(ValueId id, bool is_signed) {
  return facts_.exact(form(id), program_[id].bits, is_signed, program_[id].line);
}

/// Blames the operands before the operation.
Form Semantics::unknown(const Value& value, std::string_view phrase, std::optional<Interval> range) {
  std::optional<Cause> cause;
  for (const auto operand : value.operands) {
    if (const auto& known = forms_[operand]; known && !cause && is_pure(value.op))
      cause = facts_.cause_of(*known);
  }
  return facts_.add_symbol(range.value_or(Interval::of_type(value.bits, true)),
                           cause.value_or(Cause{phrase, value.line}));
}

std::optional<std::uint64_t> Semantics::folded(const Value& value) {
  std::vector<std::uint64_t> operands;
  for (const auto operand : value.operands) {
    if (program_[operand].bits == 1) return std::nullopt;
    const auto known = form(operand);
    if (known.is_constant())
      operands.push_back(static_cast<std::uint64_t>(known.constant()) & all_ones(program_[operand].bits));
  }
  return operands.size() == value.operands.size() ? fold(program_, value, operands) : std::nullopt;
}

Form Semantics::evaluate(ValueId id) {
  const auto& value = program_[id];
  if (value.bits == 1) return facts_.choice({{when(id, true), 1}, {when(id, false), 0}});
  switch (value.op) {
    case Op::Constant: return value.immediate;
    case Op::SpaceBase: return space_base(static_cast<Space>(value.immediate));
    case Op::Special: return special(value);
    case Op::Phi: return phi(id);
    case Op::Parameter: {
      std::uint64_t bits = 0;
      std::memcpy(&bits, &launch_.parameters.at(value.immediate), value.bits / 8);
      return bits;
    }
    case Op::Select:
      return facts_.choice({{when(value.operands[0], true), form(value.operands[1])},
                            {when(value.operands[0], false), form(value.operands[2])}});
    case Op::Load: return load(value);
    case Op::Atomic: return unknown(value, "the result of an atomic");
    case Op::Clock: return unknown(value, "the time");
    case Op::Placement: return unknown(value, "the place where a thread runs");
    default: break;
  }
  if (!is_pure(value.op)) return unknown(value, "a value from another thread");
  if (const auto number = folded(value)) return *number;
  return value.op < Op::FAdd ? arithmetic(value) : unknown(value, "floating-point arithmetic");
}

/// Such as a stencil's table of offsets. A load beyond the constants faults.
Interval Semantics::range_of_constants(const Value& load) {
  const auto address = load.operands[0];
  const Wide bytes = load.bits / 8, start = program_[address].bits == 64 ? space_base(Space::Constant) : 0;
  const auto offset = exact(address, true) - start;
  const auto places =
      facts_.range_of(offset) & Interval{0, static_cast<Wide>(program_.constants.size()) - bytes};
  const auto step = std::max<Wide>(offset.common_factor(), 1);
  if (places.high - places.low > kLargestTable * step) return Interval::of_type(load.bits, true);
  std::optional<Interval> range;
  for (auto at = offset.constant() - floor_quotient(offset.constant() - places.low, step) * step;
       at <= places.high; at += step) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &program_.constants[static_cast<std::size_t>(at)], load.bits / 8);
    const Interval own{as_signed(bits, load.bits), as_signed(bits, load.bits)};
    range = range.value_or(own) | own;
  }
  return range.value_or(Interval::of_type(load.bits, true));
}

Form Semantics::load(const Value& value) {
  const auto known = loaded_.find(value.site());
  const auto range = known != loaded_.end() ? known->second
                     : program_.sites[value.site()].space == Space::Constant
                         ? range_of_constants(value)
                         : Interval::of_type(value.bits, true);
  if (range.low == range.high) return range.low;
  return facts_.add_symbol(range, Cause{"loaded data", value.line, Cause::Kind::Data});
}

Form Semantics::special(const Value& value) {
  const auto which = static_cast<Special>(value.immediate);
  const std::size_t axis = raw(which) % 3;
  const auto& size = launch_.block;
  if (which <= Special::ThreadZ) return size.at(axis) == 1 ? Form(0) : thread_.at(axis);
  if (which <= Special::BlockZ) return launch_.grid.at(axis) == 1 ? Form(0) : block_.at(axis);
  if (which <= Special::BlockSizeZ) return size.at(axis);
  if (which <= Special::GridSizeZ) return launch_.grid.at(axis);
  if (which == Special::DynamicSharedBytes) return launch_.dynamic_shared_bytes;
  const auto thread = Form(thread_[0]).plus(thread_[1], size[0]).plus(thread_[2], Wide{size[0]} * size[1]);
  return facts_.divide(thread, kWarpSize).remainder;
}

std::optional<Wide> Semantics::step(ValueId phi) {
  const auto terms = step_of(program_, phi, program_.loops[program_.blocks[program_[phi].block].loop]);
  if (!terms) return std::nullopt;
  Form total;
  for (const auto& term : *terms) total = total.plus(form(term.value), term.subtracted ? -1 : 1);
  total = reduced(total, program_[phi].bits);
  return total.is_constant() ? std::optional(total.constant()) : std::nullopt;
}

/// A counter that is halved, as in a tree reduction, stays between zero and its start.
Interval Semantics::range_of_uneven(ValueId phi) {
  const auto& next = program_[program_[phi].operands[1]];
  const bool divides =
      next.op == Op::ShrS || next.op == Op::ShrU || next.op == Op::DivS || next.op == Op::DivU;
  if (divides && next.operands[0] == phi &&
      as_signed(program_.constant(next.operands[1]).value_or(0), next.bits) > 0) {
    const auto start = facts_.range_of(exact(program_[phi].operands[0], true));
    if (start.low >= 0) return {0, start.high};
  }
  return Interval::of_type(program_[phi].bits, true);
}

Form Semantics::phi(ValueId id) {
  const auto& value = program_[id];
  const auto& block = program_.blocks[value.block];
  if (program_.is_header(value.block)) {
    if (const auto stride = step(id)) return form(value.operands[0]).plus(trips(block.loop).symbol, *stride);
    // A size that each trip loads again, as a store may have changed it.
    const auto& next = program_[value.operands[1]];
    if (next.op == Op::Load && loaded_.contains(next.site()) && form(value.operands[0]).is_constant() &&
        form(value.operands[0]) == form(value.operands[1]))
      return form(value.operands[0]);
    const Cause cause{"a value that changes unevenly in the loop",
                      line_of(program_, program_.loops[block.loop]), Cause::Kind::Loop};
    return facts_.add_symbol(range_of_uneven(id), cause);
  }
  std::vector<Alternative> alternatives;
  for (std::size_t i = 0; i < value.operands.size(); ++i)
    alternatives.push_back({takes_edge(block.predecessors[i], value.block), form(value.operands[i])});
  // A value that leaves a loop needs a symbol of its own, to carry the facts about the last trip.
  const bool leaves_loop =
      alternatives.size() == 1 && program_.is_header(block.parent) &&
      !is_invariant(program_, value.operands[0], program_.loops[program_.blocks[block.parent].loop]);
  return leaves_loop ? facts_.named(alternatives) : facts_.choice(std::move(alternatives));
}

FormulaId Semantics::when(ValueId predicate, bool truth) {
  if (const auto known = predicates_.find({predicate, truth}); known != predicates_.end())
    return known->second;
  auto formula = kUnknown;
  try {
    formula = decide(program_[predicate], truth);
  } catch (const Overflow&) {
    formula = kUnknown;
  }
  return predicates_[{predicate, truth}] = formula;
}

FormulaId Semantics::decide(const Value& value, bool truth) {
  const auto& operands = value.operands;
  const auto either = [&](bool if_first, bool if_not_first, std::size_t second, std::size_t third) {
    return facts_.any({facts_.all({when(operands[0], true), when(operands[second], if_first)}),
                       facts_.all({when(operands[0], false), when(operands[third], if_not_first)})});
  };
  if (value.op == Op::Constant) return (value.immediate != 0) == truth ? kTrue : kFalse;
  if (value.op == Op::Phi) {
    if (program_.is_header(value.block)) return kUnknown;
    std::vector<FormulaId> ways;
    for (std::size_t i = 0; i < operands.size(); ++i)
      ways.push_back(facts_.all(
          {takes_edge(program_.blocks[value.block].predecessors[i], value.block), when(operands[i], truth)}));
    return facts_.any(ways);
  }
  if (!is_pure(value.op) || is_leaf(value.op)) return kUnknown;
  if (const auto number = folded(value)) return (*number != 0) == truth ? kTrue : kFalse;
  switch (value.op) {
    case Op::And:
    case Op::Or: {
      const std::vector parts{when(operands[0], truth), when(operands[1], truth)};
      return (value.op == Op::And) == truth ? facts_.all(parts) : facts_.any(parts);
    }
    case Op::Xor: return either(!truth, truth, 1, 1);
    case Op::Select: return either(truth, truth, 1, 2);
    case Op::LessS:
    case Op::LessU: {
      const auto a = exact(operands[0], value.op == Op::LessS), b = exact(operands[1], value.op == Op::LessS);
      return truth ? facts_.at_most(a + 1, b) : facts_.at_most(b, a);
    }
    case Op::Equal: {
      const auto a = exact(operands[0], true), b = exact(operands[1], true);
      return truth ? facts_.all({facts_.at_most(a, b), facts_.at_most(b, a)})
                   : facts_.any({facts_.at_most(a + 1, b), facts_.at_most(b + 1, a)});
    }
    default: return kUnknown;
  }
}

/// When a thread that has entered the parent of `to` gets there by way of `from`.
FormulaId Semantics::takes_edge(BlockId from, BlockId to) {
  const auto& source = program_.blocks[from];
  std::vector<FormulaId> parts;
  if (source.condition != kNoValue) parts.push_back(when(source.condition, source.successors[0] == to));
  for (auto id = from; id != program_.blocks[to].parent; id = program_.blocks[id].parent)
    parts.push_back(enters(id));
  for (auto loop = source.loop; loop != kNoLoop && !program_.loops[loop].contains(to);
       loop = program_.loops[loop].parent)
    parts.push_back(trips(loop).happens);
  return facts_.all(parts);
}

/// When a thread that has entered the block's parent enters the block.
FormulaId Semantics::enters(BlockId id) {
  auto& known = entries_[id];
  if (known) return *known;
  const auto& block = program_.blocks[id];
  if (id == BlockId{} || program_.gathers_parent(id)) return *(known = kTrue);
  std::vector<FormulaId> ways;
  for (const auto from : block.predecessors) {
    const auto loop = program_.blocks[from].loop;
    const bool leaves_loop = loop != kNoLoop && !program_.loops[loop].contains(id);
    if (from < id) ways.push_back(leaves_loop ? kUnknown : takes_edge(from, id));
  }
  return *(known = facts_.any(ways));
}

FormulaId Semantics::reaches(BlockId block) {
  std::vector<FormulaId> parts;
  for (auto id = block; id != kNoBlock; id = program_.blocks[id].parent) parts.push_back(enters(id));
  for (auto loop = program_.blocks[block].loop; loop != kNoLoop; loop = program_.loops[loop].parent)
    parts.push_back(trips(loop).happens);
  return facts_.all(parts);
}

}  // namespace outspan::footprint

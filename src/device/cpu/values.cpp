#include "device/cpu/values.hpp"

#include "device/cpu/arithmetic.hpp"
#include "device/cpu/runtime.hpp"
#include "device/cpu/shared_homes.hpp"
#include "ptx/fold.hpp"

namespace outspan::cpu {

using namespace ptx;
using Kind = Shape::Kind;
using Check = Shape::Check;

namespace {

constexpr unsigned kMostRecomputed = 8;

}  // namespace

void GroupContext::stop(Builder& ir, ValueId operation, Ir lane, Ir address) const {
  auto* fault = ir.offset(gang, offsetof(Gang, fault));
  ir.store(ir.number(raw(operation), 32), ir.offset(fault, offsetof(device::Fault, operation)));
  ir.store(address, ir.offset(fault, offsetof(device::Fault, address)));
  ir.store(ir.resized(lane, 32), ir.offset(gang, offsetof(Gang, fault_lane)));
  ir.jump(on_fault);
  ir.move_to(ir.add_block());
}

Values::Values(Builder& ir, Slots& slots, const Program& program, const Schedule& schedule,
               const Shapes& shapes, const Phases& phases, const GroupContext& context)
    : ir_(ir),
      slots_(slots),
      program_(program),
      schedule_(schedule),
      layout_(shapes.layout()),
      shapes_(shapes),
      phases_(phases),
      context_(context),
      homes_(program.values.size()),
      home_owners_(find_home_owners(program, shapes)),
      costs_(program.values.size()) {
  for (const auto id : program.values.ids()) {
    const auto& value = program[id];
    if (is_leaf(value.op) || shapes[id].is_invariant) continue;
    const bool is_quick = value.op <= Op::Mul || (value.op >= Op::And && value.op <= Op::Select);
    costs_[id] = is_quick && shapes[id].is_strided() ? 1 : kMostRecomputed + 1;
    for (const auto operand : value.operands)
      costs_[id] = std::min(costs_[id] + costs_[operand], kMostRecomputed + 1);
  }
}

/// What follows quickly from a thread's place needs no room in a frame, and LLVM sees what neighbours share
/// of it.
bool Values::is_recomputed(ValueId id) const {
  return is_leaf(program_[id].op) || (schedule_.has_phases && costs_[id] <= kMostRecomputed);
}

Ir Values::at_entry(const std::function<Ir()>& emit) {
  auto* resume = ir_.current_block();
  ir_.move_to(context_.entry);
  auto* result = emit();
  ir_.move_to(resume);
  return result;
}

/// One for each row and, for a Likely value, one for `holds`; or one for the vector.
const std::vector<SlotId>& Values::slots_of(ValueId id) {
  auto& home = homes_[home_owners_[id]];
  if (!home.empty()) return home;
  const unsigned bits = program_[id].bits;
  if (!shapes_[id].is_strided()) {
    home.push_back(
        slots_.add(bits == 1 ? ir_.integer_type(kMostLanes) : ir_.integer_type(bits, layout_.lanes())));
    return home;
  }
  for (unsigned row = 0; row < rows_of(id); ++row)
    home.push_back(slots_.add(ir_.integer_type(bits), phases_.is_common(id)));
  if (shapes_[id].kind == Kind::Likely) home.push_back(slots_.add(ir_.integer_type(1)));
  return home;
}

void Values::set(ValueId id, const Strided& value) {
  const auto& home = slots_of(id);
  for (unsigned row = 0; row < rows_of(id); ++row) slots_.write(home[row], value.first(row));
  if (shapes_[id].kind == Kind::Likely) slots_.write(home.back(), value.holds);
}

void Values::set(ValueId id, Ir vector) {
  slots_.write(slots_of(id)[0], program_[id].bits == 1 ? ir_.to_mask(vector) : vector);
}

void Values::clear(ValueId id) {
  for (const auto slot : slots_of(id)) slots_.clear(slot);
}

void Values::compute(ValueId pure) {
  if (shapes_[pure]
          .is_invariant) {  // In program order, so that no operand is missing and recursion is shallow.
    shapes_[pure].is_strided() ? void(strided(pure)) : void(vector(pure));
  } else if (shapes_[pure].is_strided()) {
    if (!is_recomputed(pure)) set(pure, compute_strided(pure));
  } else {
    Vectors known;
    set(pure, compute_vector(pure, known));
  }
}

Strided Values::strided(ValueId id) {
  if (shapes_[id].is_invariant) {
    if (!invariants_.contains(id)) {
      at_entry([&] {
        invariants_.emplace(id, compute_strided(id));
        return nullptr;
      });
    }
    return invariants_.at(id);
  }
  if (is_recomputed(id)) return compute_strided(id);
  const auto& home = slots_of(id);
  Strided value{.holds = shapes_[id].kind == Kind::Likely ? slots_.read(home.back()) : ir_.number(1, 1)};
  for (unsigned row = 0; row < rows_of(id); ++row) value.firsts.push_back(slots_.read(home[row]));
  return value;
}

Ir Values::vector(ValueId id) {
  Vectors known;
  return vector(id, known);
}

Ir Values::vector(ValueId id, Vectors& known) {
  const auto& shape = shapes_[id];
  if (shape.kind == Kind::Exact) return spread(strided(id).firsts, shape.stride);
  if (shape.is_invariant) {
    auto& vector = invariant_vectors_[id];
    if (vector == nullptr) vector = at_entry([&] { return compute_vector(id, invariant_vectors_); });
    return vector;
  }
  if (shape.kind == Kind::Likely || is_leaf(program_[id].op)) {
    auto& vector = known[id];
    if (vector == nullptr) vector = compute_vector(id, known);
    return vector;
  }
  auto* stored = slots_.read(slots_of(id)[0]);
  return program_[id].bits == 1 ? ir_.from_mask(stored, layout_.lanes()) : stored;
}

Ir Values::lane(ValueId id, Ir number) {
  if (shapes_[id].is_uniform()) return strided(id).first(0);
  auto* spare = ir_.offset(context_.exchange, offsetof(Exchange, third));
  ir_.store(vector(id), spare);
  return ir_.load(ir_.integer_type(program_[id].bits), ir_.element(spare, number, program_[id].bits));
}

Ir Values::mask(ValueId id) {
  const auto from_lanes = [&] { return ir_.to_mask(vector(id)); };
  // Without a branch, it can be moved out of a phase's loop over blocks.
  const bool may_move = schedule_.has_phases && !schedule_.has_lone_blocks && phases_.is_same_in_blocks(id);
  if (!shapes_[id].is_strided() || (may_move && shapes_[id].kind == Kind::Likely)) return from_lanes();
  const auto value = strided(id);
  const auto from_rows = [&] {
    const auto lanes = layout_.lanes() / static_cast<unsigned>(value.firsts.size());
    auto* mask = ir_.number(0, kMostLanes);
    for (unsigned row = 0; row < value.firsts.size(); ++row) {
      mask = ir_.apply(LLVMOr, mask,
                       ir_.select(value.firsts[row], ir_.number_like(mask, all_ones(lanes) << (row * lanes)),
                                  ir_.number_like(mask, 0)));
    }
    return mask;
  };
  return ir_.choose(value.holds, from_rows, from_lanes);
}

Ir Values::spread(const std::vector<Ir>& firsts, std::int64_t stride) {
  std::vector<Ir> rows;
  rows.reserve(firsts.size());
  for (auto* first : firsts)
    rows.push_back(ir_.splat(first, layout_.lanes() / static_cast<unsigned>(firsts.size())));
  auto* flat = ir_.concatenate(std::move(rows));
  if (stride == 0) return flat;
  const auto step = [&](unsigned lane) {
    return static_cast<std::uint64_t>(stride) * (lane % layout_.width);
  };
  return ir_.apply(LLVMAdd, flat, ir_.numbers(Builder::bits_of(flat), layout_.lanes(), step));
}

Ir Values::compute_vector(ValueId id, Vectors& known) {
  const auto& value = program_[id];
  if (value.op == Op::Special) {  // a thread's id in a packed layout
    auto* thread = spread({ir_.apply(LLVMMul, context_.band, layout_.width)}, 1);
    return coordinate(thread, static_cast<unsigned>(value.immediate), 0);
  }
  std::vector<Ir> operands;
  operands.reserve(value.operands.size());
  for (const auto operand : value.operands) operands.push_back(vector(operand, known));
  return emit_pure(ir_, program_, id, operands, context_.exchange);
}

Strided Values::compute_strided(ValueId id) {
  const auto& value = program_[id];
  Strided result{.holds = ir_.number(1, 1)};
  std::vector<Strided> operands;
  for (const auto operand : value.operands) {
    operands.push_back(strided(operand));
    result.holds = ir_.both(result.holds, operands.back().holds);
  }
  for (unsigned row = 0; row < rows_of(id); ++row) {
    std::vector<Ir> firsts;
    firsts.reserve(operands.size());
    for (const auto& operand : operands) firsts.push_back(operand.first(row));
    result.firsts.push_back(is_leaf(value.op) ? leaf(value, row)
                                              : emit_pure(ir_, program_, id, firsts, context_.exchange));
    if (shapes_[id].check != Check::None)
      result.holds = ir_.both(result.holds, check_row(id, firsts, result.firsts.back()));
  }
  return result;
}

Ir Values::last_lane(Ir first, std::int64_t stride) {
  return stride == 0 ? first
                     : ir_.apply(LLVMAdd, first, static_cast<std::uint64_t>(stride) * (layout_.width - 1));
}

Ir Values::stays_unwrapped(Ir first, std::int64_t stride, bool is_signed) {
  const auto highest = all_ones(Builder::bits_of(first) - (is_signed ? 1 : 0));
  const auto span = static_cast<std::uint64_t>(stride) * (layout_.width - 1);
  if (stride > 0) return ir_.compare(is_signed ? LLVMIntSLE : LLVMIntULE, first, highest - span);
  return ir_.compare(is_signed ? LLVMIntSGE : LLVMIntUGE, first, ~highest - span);
}

/// Every checked operation is monotonic, convex or concave along a row in which nothing wraps. So if both
/// ends of the row lie on the expected line, the lanes between them do.
Ir Values::check_row(ValueId id, const std::vector<Ir>& operands, Ir result) {
  const auto& value = program_[id];
  const auto check = shapes_[id].check;
  if (check == Check::NeverEqual) {
    // Seen from the end at which it is least, the difference must start above zero and not wrap.
    const auto stride = shapes_[value.operands[0]].stride - shapes_[value.operands[1]].stride;
    auto* first = ir_.apply(LLVMSub, operands[0], operands[1]);
    auto* least = stride > 0 ? first : last_lane(first, stride);
    const auto span = static_cast<std::uint64_t>(std::abs(stride)) * (layout_.width - 1);
    return ir_.compare(LLVMIntULT, ir_.apply(LLVMSub, least, 1), ~span);
  }
  auto* holds = ir_.number(1, 1);
  std::vector<Ir> lasts;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const auto stride = shapes_[value.operands[i]].stride;
    const bool is_signed = check == Check::NoSignedWrap;
    lasts.push_back(last_lane(operands[i], stride));
    if (check != Check::LastLane && !shapes_.cannot_wrap(value.operands[i], is_signed))
      holds = ir_.both(holds, stays_unwrapped(operands[i], stride, is_signed));
  }
  if (value.op == Op::SignExtend || value.op == Op::ZeroExtend) return holds;
  auto* last = emit_pure(ir_, program_, id, lasts, context_.exchange);
  return ir_.both(holds, ir_.compare(LLVMIntEQ, last, last_lane(result, shapes_[id].stride)));
}

Ir Values::leaf(const Value& value, unsigned row) {
  switch (value.op) {
    case Op::Constant: return ir_.number(value.immediate, value.bits);
    case Op::SpaceBase: return ir_.number(space_base(static_cast<Space>(value.immediate)), 64);
    case Op::Special: return special(static_cast<Special>(value.immediate), row);
    default: {
      auto* parameters =
          ir_.load(ir_.pointer_type(), ir_.offset(context_.invocation, offsetof(Invocation, parameters)));
      return ir_.load(ir_.integer_type(value.bits), ir_.offset(parameters, value.immediate));
    }
  }
}

/// One coordinate of the thread numbered `index`, where numbering starts at `first_axis`.
Ir Values::coordinate(Ir index, unsigned axis, unsigned first_axis) {
  for (auto inner = first_axis; inner < axis; ++inner)
    index = ir_.apply(LLVMUDiv, index, layout_.block.at(inner));
  return ir_.apply(LLVMURem, index, layout_.block.at(axis));
}

Ir Values::special(Special which, unsigned row) {
  const auto field = [&](std::size_t offset, unsigned bits) {
    return ir_.load(ir_.integer_type(bits), ir_.offset(context_.invocation, offset));
  };
  const std::size_t axis = raw(which) % 3;
  switch (which) {
    case Special::ThreadX: return context_.first_x;
    case Special::ThreadY:
    case Special::ThreadZ:
      return coordinate(ir_.apply(LLVMAdd, ir_.apply(LLVMMul, context_.band, layout_.rows), row), raw(which),
                        1);
    case Special::Lane:
      if (layout_.lanes() > 1) return ir_.number(std::uint64_t{row} * layout_.width, 32);
      return ir_.apply(
          LLVMURem, ir_.apply(LLVMAdd, ir_.apply(LLVMMul, context_.band, layout_.block[0]), context_.first_x),
          kWarpSize);
    case Special::DynamicSharedBytes: return field(offsetof(Invocation, dynamic_shared_bytes), 32);
    case Special::FirstTrip: return field(offsetof(Invocation, first_trip), 64);
    case Special::EndTrip: return field(offsetof(Invocation, end_trip), 64);
    default:
      if (which <= Special::BlockZ) return context_.block.at(axis);
      if (which <= Special::BlockSizeZ) return ir_.number(layout_.block.at(axis), 32);
      return field(offsetof(Invocation, grid) + axis * sizeof(std::uint32_t), 32);
  }
}

}  // namespace outspan::cpu

#include "device/cpu/shapes.hpp"

#include <algorithm>
#include <bit>

#include "ptx/fold.hpp"
#include "ptx/loops.hpp"

namespace outspan::cpu {
namespace {

using namespace ptx;
using Kind = Shape::Kind;
using Check = Shape::Check;
using Wide = __int128_t;

Wide magnitude(Wide number) { return number < 0 ? -number : number; }

/// A shape that knows nothing of the value's range.
Shape unbounded(Kind kind, unsigned bits) {
  const auto highest = static_cast<std::int64_t>(all_ones(std::max(bits, 1U)) >> 1);
  return {.kind = kind, .lowest = -highest - 1, .highest = highest};
}

/// Narrows the range, unless the value may have wrapped.
void bound(Shape& shape, Wide lowest, Wide highest) {
  if (lowest < shape.lowest || highest > shape.highest) return;
  shape.lowest = static_cast<std::int64_t>(lowest);
  shape.highest = static_cast<std::int64_t>(highest);
}

unsigned zeros_of(std::int64_t number) { return std::countr_zero(static_cast<std::uint64_t>(number)); }

void find_range(const Value& value, const Shape& a, const Shape& b, Shape& shape) {
  const bool by_constant = b.lowest == b.highest && b.lowest >= 0;
  const bool is_shift = by_constant && b.lowest < std::min(value.bits, 63U);
  const auto scale = [&](Wide low, Wide high) {
    const auto products = {low * a.lowest, low * a.highest, high * a.lowest, high * a.highest};
    bound(shape, std::min(products), std::max(products));
  };
  switch (value.op) {
    case Op::Add: return bound(shape, Wide{a.lowest} + b.lowest, Wide{a.highest} + b.highest);
    case Op::Sub: return bound(shape, Wide{a.lowest} - b.highest, Wide{a.highest} - b.lowest);
    case Op::Mul: return scale(b.lowest, b.highest);
    case Op::Shl:
      if (is_shift) scale(Wide{1} << b.lowest, Wide{1} << b.lowest);
      return;
    case Op::ShrS:
    case Op::ShrU:
      if (is_shift && (a.lowest >= 0 || value.op == Op::ShrS))
        bound(shape, a.lowest >> b.lowest, a.highest >> b.lowest);
      return;
    case Op::And:
      if (b.lowest >= 0) bound(shape, 0, b.highest);
      return;
    case Op::Or:
      if (a.lowest >= 0 && b.lowest >= 0) bound(shape, 0, Wide{a.highest} + b.highest);
      return;
    case Op::ZeroExtend:
      if (a.lowest < 0) return;
      [[fallthrough]];
    case Op::SignExtend:
    case Op::Truncate: return bound(shape, a.lowest, a.highest);
    default: return;
  }
}

unsigned find_zeros(const Value& value, const Shape& a, const Shape& b, unsigned operand_bits) {
  switch (value.op) {
    case Op::Add:
    case Op::Sub:
    case Op::Or: return std::min(a.zeros, b.zeros);
    case Op::And: return std::max(a.zeros, b.zeros);
    case Op::Mul: return a.zeros + b.zeros;
    case Op::Shl: return a.zeros + static_cast<unsigned>(std::clamp<std::int64_t>(b.lowest, 0, 64));
    case Op::SignExtend:
    case Op::ZeroExtend:
    case Op::Truncate: return std::min(a.zeros, operand_bits);
    default: return 0;
  }
}

/// Whether `low` fits in the bits that are zero in every lane of `high`.
bool fits_below(const Shape& low, const Shape& high) {
  const auto free_bits = std::min({high.zeros, zeros_of(high.stride), 62U});
  return high.kind == Kind::Exact && low.lowest >= 0 && low.highest < std::int64_t{1} << free_bits;
}

}  // namespace

Shapes::Shapes(const Program& program, const Layout& layout, const Specialisation& specialisation)
    : program_(program),
      layout_(layout),
      specialisation_(specialisation),
      shapes_(program.values.size()),
      divergent_loops_(program.loops.size()) {
  // Optimistic: a phi takes the shape of its first operand, and loses it when another disagrees.
  for (bool changed = true; changed;) {
    changed = false;
    for (const auto id : program.values.ids()) {
      const auto shape = derive(id);
      changed |= std::exchange(shapes_[id], shape) != shape;
    }
    for (const auto id : program.loops.ids()) {
      if (!divergent_loops_[id] && is_left_unevenly(program.loops[id])) divergent_loops_[id] = changed = true;
    }
  }
}

bool Shapes::cannot_wrap(ValueId id, bool is_signed) const {
  const auto& shape = shapes_[id];
  const unsigned bits = program_[id].bits;
  if (shape.stride == 0) return true;
  const Wide span = Wide{shape.stride} * (layout_.width - 1);
  if (span > 0 && span < Wide{1} << std::min(shape.zeros, bits - 1)) return true;
  return (is_signed || shape.lowest >= 0) &&
         Wide{shape.highest} - shape.lowest < (Wide{1} << bits) - magnitude(shape.stride);
}

bool Shapes::splits_lanes(BlockId begin, BlockId end) const {
  return std::ranges::any_of(id_range(begin, end), [&](BlockId id) {
    const auto condition = program_.blocks[id].condition;
    return condition != kNoValue && shapes_[condition].kind != Kind::Undecided &&
           !shapes_[condition].is_uniform();
  });
}

bool Shapes::is_left_unevenly(const Loop& loop) const {
  return std::ranges::any_of(exits_of(program_, loop), [&](const LoopExit& exit) {
    if (program_.blocks[exit.from].loop != program_.blocks[loop.header].loop)
      return splits_lanes(loop.header, successor(loop.latch));
    const bool can_be_bypassed = std::ranges::any_of(id_range(loop.header, exit.from), [&](BlockId id) {
      return std::ranges::any_of(program_.blocks[id].successors,
                                 [&](BlockId to) { return to > exit.from && loop.contains(to); });
    });
    return splits_lanes(can_be_bypassed ? loop.header : exit.from, successor(exit.from));
  });
}

bool Shapes::is_divergent(BlockId id) const {
  const auto& block = program_.blocks[id];
  if (program_.is_header(id))
    return divergent_loops_[block.loop] || splits_lanes(block.parent, successor(block.parent));
  if (block.predecessors.size() > 1) return splits_lanes(block.parent, id);
  const auto parent_loop = program_.blocks[block.parent].loop;
  if (parent_loop != block.loop) return divergent_loops_[parent_loop];
  return splits_lanes(block.parent, successor(block.parent));
}

Shape Shapes::derive(ValueId id) const {
  const auto& value = program_[id];
  auto shape = unbounded(Kind::Exact, value.bits);
  switch (value.op) {
    case Op::Constant:
      bound(shape, as_signed(value.immediate, value.bits), as_signed(value.immediate, value.bits));
      shape.zeros = std::min(zeros_of(shape.lowest), value.bits);
      [[fallthrough]];
    case Op::Parameter:
    case Op::SpaceBase: shape.is_invariant = true; return shape;
    case Op::Special: return of_special(value);
    case Op::Clock: return shape;
    case Op::Phi: return of_phi(id);
    case Op::Shuffle:
      if (!shapes_[value.operands[1]].is_uniform()) shape.kind = Kind::Varying;
      [[fallthrough]];
    case Op::Ballot: return shape;
    case Op::Load: {
      const auto space = program_.sites[value.site()].space;
      const bool is_private = space == Space::Local || space == Space::Unknown;
      if (is_private || !shapes_[value.operands[0]].is_uniform()) shape.kind = Kind::Varying;
      return shape;
    }
    default: return is_pure(value.op) ? of_pure(value) : unbounded(Kind::Varying, value.bits);
  }
}

Shape Shapes::of_special(const Value& value) const {
  auto shape = unbounded(Kind::Exact, value.bits);
  const auto which = static_cast<Special>(value.immediate);
  const auto along_rows = [&](unsigned lanes) {
    shape.stride = layout_.width > 1 ? 1 : 0;
    shape.zeros = zeros_of(layout_.width);
    bound(shape, 0, lanes - 1);
  };
  shape.is_invariant = which > Special::BlockZ;
  if (which <= Special::ThreadZ && layout_.is_packed) {
    shape.kind = Kind::Varying;
  } else if (which == Special::ThreadX && layout_.is_flat) {
    along_rows((specialisation_.last_block_x() + 1) * layout_.block[0] + layout_.width);
    shape.zeros = std::min(shape.zeros, zeros_of(layout_.block[0]));
  } else if (which == Special::BlockX && layout_.is_flat) {
    bound(shape, 0, 0);
  } else if (which == Special::ThreadX) {
    along_rows(layout_.groups_per_band() * layout_.width);
  } else if (which == Special::Lane) {
    along_rows(kWarpSize);
    shape.same_in_rows = layout_.rows == 1;
    shape.is_invariant = layout_.lanes() > 1;
  } else if (which <= Special::ThreadZ) {
    bound(shape, 0, layout_.block[raw(which)] - 1);
    shape.same_in_rows = layout_.rows == 1 || shape.highest == 0 ||
                         (which == Special::ThreadZ && layout_.block[1] % layout_.rows == 0);
  } else if (which <= Special::BlockZ) {
    bound(shape, 0, which == Special::BlockX ? specialisation_.last_block_x() : 0xffff);
  } else if (which <= Special::BlockSizeZ) {
    const auto size = layout_.block[raw(which) - raw(Special::BlockSizeX)];
    bound(shape, size, size);
  }
  if (shape.lowest == shape.highest) shape.zeros = std::min(zeros_of(shape.lowest), value.bits);
  return shape;
}

Shape Shapes::of_phi(ValueId id) const {
  const auto& value = program_[id];
  auto shape = shapes_[id];
  const auto varying = unbounded(Kind::Varying, value.bits);
  if (!program_.is_header(value.block) && is_divergent(value.block)) return varying;
  for (const auto operand : value.operands) {
    const auto& incoming = shapes_[operand];
    if (incoming.kind == Kind::Undecided) continue;
    if (shape.kind == Kind::Undecided) {
      shape = unbounded(Kind::Exact, value.bits);
      shape.stride = incoming.stride;
      shape.zeros = incoming.zeros;
    }
    if (shape.kind != Kind::Exact || incoming.kind != Kind::Exact || incoming.stride != shape.stride)
      return varying;
    shape.same_in_rows &= incoming.same_in_rows;
    shape.zeros = std::min(shape.zeros, incoming.zeros);
  }
  return shape;
}

Shape Shapes::of_pure(const Value& value) const {
  auto shape = unbounded(Kind::Exact, value.bits);
  shape.is_invariant = true;
  bool is_flat = true;
  for (const auto id : value.operands) {
    shape.kind = std::max(shape.kind, shapes_[id].kind);
    shape.same_in_rows &= shapes_[id].same_in_rows;
    shape.is_invariant &= shapes_[id].is_invariant;
    is_flat &= shapes_[id].stride == 0;
  }
  if (shape.is_strided() && !is_flat) find_stride(value, shape);
  if (!shape.is_strided()) {
    auto varying = unbounded(Kind::Varying, value.bits);
    varying.is_invariant = shape.is_invariant;
    return varying;
  }
  if (shape.check != Check::None) shape.kind = Kind::Likely;
  const auto &a = shapes_[value.operands.front()], &b = shapes_[value.operands.back()];
  find_range(value, a, b, shape);
  shape.zeros = shape.lowest == shape.highest ? zeros_of(shape.lowest)
                                              : find_zeros(value, a, b, program_[value.operands[0]].bits);
  shape.zeros = std::min(shape.zeros, value.bits);
  return shape;
}

void Shapes::find_stride(const Value& value, Shape& shape) const {
  const auto &a = shapes_[value.operands.front()], &b = shapes_[value.operands.back()];
  const auto is_constant = [](const Shape& operand) { return operand.lowest == operand.highest; };
  const auto set = [&](Wide stride, Check check = Check::None) {
    shape.stride = as_signed(static_cast<std::uint64_t>(stride), value.bits);
    shape.check = check;
    // The checks assume that a row covers a small part of the value's range.
    const auto is_steep = [&](ValueId id) {
      return magnitude(shapes_[id].stride) * layout_.width * 8 > Wide{1} << program_[id].bits;
    };
    if ((check != Check::None && std::ranges::any_of(value.operands, is_steep)) ||
        (value.bits == 1 && shape.stride != 0)) {
      shape.kind = Kind::Varying;
    }
  };
  const auto steeper = [](const Shape& x, const Shape& y) { return x.stride != 0 ? x.stride : y.stride; };
  switch (value.op) {
    case Op::Add: return set(Wide{a.stride} + b.stride);
    case Op::Sub: return set(Wide{a.stride} - b.stride);
    case Op::Truncate: return set(a.stride);
    case Op::Mul:
      if (is_constant(a) || is_constant(b))
        return set(is_constant(b) ? Wide{a.stride} * b.lowest : Wide{b.stride} * a.lowest);
      break;
    case Op::Shl:
      if (is_constant(b) && b.lowest >= 0 && b.lowest < value.bits)
        return set(Wide{a.stride} * (Wide{1} << b.lowest));
      break;
    case Op::Or:
      if (fits_below(a, b) || fits_below(b, a)) return set(Wide{a.stride} + b.stride);
      break;
    case Op::Xor:
      if (is_constant(b) && b.lowest == -1) return set(-Wide{a.stride});
      break;
    case Op::SignExtend:
    case Op::ZeroExtend: {
      const bool is_signed = value.op == Op::SignExtend;
      if (cannot_wrap(value.operands[0], is_signed)) return set(a.stride);
      return set(a.stride, is_signed ? Check::NoSignedWrap : Check::NoUnsignedWrap);
    }
    case Op::Equal: return set(0, a.stride == b.stride ? Check::None : Check::NeverEqual);
    case Op::LessS:
    case Op::LessU:
      if (orders_rows_whole(a, b, program_[value.operands[0]].bits)) return set(0);
      return set(0, value.op == Op::LessS ? Check::NoSignedWrap : Check::NoUnsignedWrap);
    case Op::MinS:
    case Op::MaxS: return set(steeper(a, b), Check::NoSignedWrap);
    case Op::MinU:
    case Op::MaxU: return set(steeper(a, b), Check::NoUnsignedWrap);
    case Op::Select: {
      const auto& chosen = shapes_[value.operands[1]];
      return set(steeper(chosen, b), chosen.stride == b.stride ? Check::None : Check::LastLane);
    }
    case Op::And:
    case Op::ShrS:
    case Op::ShrU:
    case Op::DivS:
    case Op::DivU:
    case Op::RemS:
    case Op::RemU:
      if (b.stride != 0) break;
      find_quotient_stride(value, shape);
      return set(shape.stride, shape.check);
    default: break;
  }
  shape.kind = Kind::Varying;
}

/// Whether the comparison can only change between rows, as in `threadIdx.x < 32` and `threadIdx.x > 31`.
bool Shapes::orders_rows_whole(const Shape& less, const Shape& greater, unsigned bits) const {
  const bool rises_to_edge = greater.stride == 0;
  const auto &rising = rises_to_edge ? less : greater, &edge = rises_to_edge ? greater : less;
  if (edge.stride != 0 || rising.stride < 0 || (!rises_to_edge && edge.lowest != edge.highest)) return false;
  const auto edge_zeros = rises_to_edge ? edge.zeros : zeros_of(~edge.lowest);
  return Wide{rising.stride} * (layout_.width - 1) < Wide{1}
                                                         << std::min({rising.zeros, edge_zeros, bits - 1});
}

/// Quotients stay put along a row and remainders follow it, as long as no multiple of the divisor is crossed.
void Shapes::find_quotient_stride(const Value& value, Shape& shape) const {
  const auto &a = shapes_[value.operands[0]], &b = shapes_[value.operands[1]];
  const bool is_shift = value.op == Op::ShrS || value.op == Op::ShrU;
  const bool is_signed = value.op == Op::ShrS || value.op == Op::DivS || value.op == Op::RemS;
  const bool is_remainder =
      value.op == Op::RemS || value.op == Op::RemU || (value.op == Op::And && b.lowest >= 0);
  shape.stride = is_remainder ? a.stride : 0;
  shape.check = is_signed ? Check::NoSignedWrap : Check::NoUnsignedWrap;
  if (b.lowest != b.highest) {
    if (is_shift || value.op == Op::And) shape.kind = Kind::Varying;
    return;
  }
  const Wide divisor = is_shift              ? Wide{1} << (b.lowest & 63)
                       : value.op != Op::And ? magnitude(b.lowest)
                       : is_remainder        ? Wide{b.lowest} + 1
                                             : -Wide{b.lowest};
  const bool is_power_of_two = (divisor & (divisor - 1)) == 0;
  const Wide span = magnitude(a.stride) * (layout_.width - 1);
  if (is_shift && b.lowest >= 0 && b.lowest < value.bits && a.stride % divisor == 0) {
    shape.stride = static_cast<std::int64_t>(a.stride / divisor);
    if (cannot_wrap(value.operands[0], is_signed)) shape.check = Check::None;
  } else if (span >= divisor || (value.op == Op::And && !is_power_of_two)) {
    shape.kind = Kind::Varying;
  } else if (is_power_of_two && a.stride > 0 && span < Wide{1} << a.zeros &&
             (is_shift || value.op == Op::And || !is_signed) && b.lowest >= 0) {
    shape.check = Check::None;
  }
}

}  // namespace outspan::cpu

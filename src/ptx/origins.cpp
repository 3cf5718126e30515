#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "base/error.hpp"
#include "ptx/passes.hpp"
#include "ptx/prints.hpp"

namespace outspan::ptx {
namespace {

/// What a value points into.
struct Origin {
  enum class Kind : std::uint8_t { Undecided, Number, Pointer, Choice, Anything };
  Kind kind = Kind::Undecided;
  Space space = Space::Unknown;
  std::uint32_t parameter = 0;
  std::uint8_t choices = 0;  ///< Of a choice among pointers, as in Site.

  std::uint8_t spaces() const { return kind == Kind::Pointer ? 1 << raw(space) : choices; }
  bool operator==(const Origin&) const = default;
};

constexpr Origin kNumber{Origin::Kind::Number}, kAnything{Origin::Kind::Anything};

Origin either(Origin a, Origin b) {
  if (a.kind == Origin::Kind::Undecided || a == b) return b;
  if (b.kind == Origin::Kind::Undecided) return a;
  if (a.spaces() == 0 || b.spaces() == 0) return kAnything;
  return {.kind = Origin::Kind::Choice, .choices = static_cast<std::uint8_t>(a.spaces() | b.spaces())};
}

class Tracer {
public:
  Tracer(const Program& program, const std::vector<bool>& is_pointer)
      : program_(program), is_pointer_(is_pointer), origins_(program.values.size()) {
    for (bool changed = true; changed;) {
      changed = false;
      for (const auto id : program.values.ids()) {
        const auto origin = either(origins_[id], derive(program[id]));
        changed |= std::exchange(origins_[id], origin) != origin;
        if (const auto saved = saved_register(program[id]); saved && program[id].op == Op::Store) {
          const auto kept = either(saved_[*saved], incoming(program[id].operands[1]));
          changed |= std::exchange(saved_[*saved], kept) != kept;
        }
      }
    }
  }

  Origin operator[](ValueId id) const { return origins_[id]; }

private:
  Origin of_parameter(const Value& value) const {
    for (std::uint32_t i = 0; i < is_pointer_.size() && i < program_.parameters.size(); ++i) {
      if (is_pointer_[i] && program_.parameters[i].offset == value.immediate) {
        return {Origin::Kind::Pointer, Space::Argument, i};
      }
    }
    return kNumber;
  }

  std::optional<std::uint32_t> saved_register(const Value& value) const {
    return accesses_memory(value.op) ? program_.sites[value.site()].saved_register : std::nullopt;
  }

  Origin incoming(ValueId id) const { return program_.constant(id) == kUnset ? Origin{} : origins_[id]; }

  /// A null pointer is never followed, so it says nothing unless it is all there is.
  Origin one_of(std::span<const ValueId> alternatives, bool skips_null) const {
    const auto is_null = [&](ValueId id) { return program_.constant(id) == 0; };
    skips_null = skips_null && !std::ranges::all_of(alternatives, is_null);
    Origin origin;
    for (const auto id : alternatives) {
      if (!skips_null || !is_null(id)) origin = either(origin, incoming(id));
    }
    return origin;
  }

  Origin derive(const Value& value) const {
    if (value.bits != 64) return kNumber;
    // A register comes back from the stack pointing where it did.
    if (const auto saved = saved_register(value))
      return saved_.contains(*saved) ? saved_.at(*saved) : Origin{};
    const auto is_undecided = [&](ValueId id) { return origins_[id].kind == Origin::Kind::Undecided; };
    if (is_pure(value.op) && std::ranges::any_of(value.operands, is_undecided)) return {};
    const auto operand = [&](std::size_t index) { return origins_[value.operands[index]]; };
    switch (value.op) {
      case Op::Parameter: return of_parameter(value);
      case Op::SpaceBase: return {Origin::Kind::Pointer, static_cast<Space>(value.immediate)};
      case Op::Select: return one_of(std::span(value.operands).subspan(1), true);
      case Op::Phi: return one_of(value.operands, !program_.is_header(value.block));
      case Op::Add:
        if (operand(0) == kNumber) return operand(1);
        return operand(1) == kNumber ? operand(0) : kAnything;
      case Op::Sub:
        if (operand(1) == kNumber) return operand(0);
        return operand(0) == operand(1) && operand(0).kind == Origin::Kind::Pointer ? kNumber : kAnything;
      case Op::And:  // Rounding an address down keeps it a pointer; taking its low bits does not.
        if (const auto mask = program_.constant(value.operands[1]))
          return *mask >> 32 == 0 ? kNumber : operand(0);
        [[fallthrough]];
      default:
        return accesses_memory(value.op) ||
                       std::ranges::all_of(value.operands,
                                           [&](ValueId id) { return origins_[id] == kNumber; })
                   ? kNumber
                   : kAnything;
    }
  }

  const Program& program_;
  const std::vector<bool>& is_pointer_;
  IdVector<ValueId, Origin> origins_;
  std::map<std::uint32_t, Origin> saved_;
};

/// Shared and local memory are addressed by offset, which is the low half of a generic address.
void address_by_offset(Program& program, ValueId access) {
  const auto block = program[access].block;
  const auto offset = program.values.add({.op = Op::Truncate,
                                          .bits = 32,
                                          .operands = {program[access].operands[0]},
                                          .block = block,
                                          .line = program[access].line});
  auto& body = program.blocks[block].body;
  body.insert(std::ranges::find(body, access), offset);
  program.values[access].operands[0] = offset;
}

/// sinf and its kin reduce a huge argument in a local array, beside a loop that reads the bits of 2/pi.
void mark_trigonometric_scratch(Program& program) {
  for (const auto& table : program.sites) {
    if (!table.reads_two_over_pi) continue;
    const auto& load = program[table.value];
    const auto loop = program.blocks[load.block].loop;
    for (auto& site : program.sites) {
      const auto& access = program[site.value];
      site.is_library_scratch |= loop != kNoLoop && site.space == Space::Local && access.line == load.line &&
                                 program.precedes(program.loops[loop].header, access.block);
    }
  }
}

}  // namespace

void trace_origins(Program& program, const std::vector<bool>& is_pointer) {
  const Tracer origins(program, is_pointer);
  mark_trigonometric_scratch(program);
  for (auto& site : program.sites) {
    const auto origin = origins[program[site.value].operands[0]];
    if (site.space == Space::Unknown && origin.kind == Origin::Kind::Pointer) {
      site.space = origin.space;
      site.parameter = origin.parameter;
      if (site.space == Space::Shared || site.space == Space::Local) address_by_offset(program, site.value);
    }
    if (site.space == Space::Unknown) site.choices = origin.choices;
    if (site.atomic == AtomicOp::FAdd && site.bytes == 4 && site.space != Space::Shared)
      site.atomic = AtomicOp::FlushedFAdd;
    if (site.writes && (site.space == Space::Constant || site.space == Space::Parameter)) {
      throw CompileError(fmt::format(
          "Line {} writes to a literal, a constant or a parameter, which is read-only. Write to a copy.",
          program[site.value].line));
    }
  }
  describe_prints(program, is_pointer, [&](ValueId id) {
    const auto origin = origins[id];
    return origin.kind == Origin::Kind::Pointer ? Target{origin.space, origin.parameter} : Target{};
  });
  simplify(program);
}

}  // namespace outspan::ptx

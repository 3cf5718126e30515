#include "ptx/subnormals.hpp"

#include <bit>
#include <cmath>

namespace outspan::ptx {
namespace {

constexpr std::uint64_t kSign = 0x80000000;
constexpr int kDeepestSearch = 4;

/// Of a constant float; otherwise NaN.
float size_of(const Program& program, ValueId id) {
  const auto known = program[id].bits == 32 ? program.constant(id) : std::nullopt;
  return known ? std::abs(std::bit_cast<float>(static_cast<std::uint32_t>(*known))) : NAN;
}

/// A sum with such a term is zero or at least 2^-49 of it, even if the other is an exact product.
bool is_large(const Program& program, ValueId term) { return size_of(program, term) >= 0x1p-40F; }

bool is_never_subnormal(const Program& program, ValueId id, int depth) {
  const auto& value = program[id];
  if (value.op == Op::FFlush) return true;
  if (depth == kDeepestSearch || value.bits != 32 || value.format != Format::Plain) return false;
  const auto& operands = value.operands;
  const auto holds_for = [&](std::size_t index) {
    return is_never_subnormal(program, operands[index], depth + 1);
  };
  switch (value.op) {
    case Op::FlushedExp2:
    case Op::FSqrt:
    case Op::Log2:
    case Op::Cos:
    case Op::FRoundToInteger:
    case Op::FromSigned:
    case Op::FromUnsigned: return true;
    case Op::Constant: return std::fpclassify(size_of(program, id)) != FP_SUBNORMAL;
    case Op::And: return program.constant(operands[1]) == kSign - 1 && holds_for(0);
    case Op::Xor: return program.constant(operands[1]) == kSign && holds_for(0);
    case Op::Select: return holds_for(1) && holds_for(2);
    case Op::FSaturate: return holds_for(0);
    case Op::FMin:
    case Op::FMax: return holds_for(0) && holds_for(1);
    case Op::FAdd:
    case Op::FSub: return is_large(program, operands[0]) || is_large(program, operands[1]);
    case Op::FMulAdd: return is_large(program, operands[2]);
    case Op::FMul:
      return (size_of(program, operands[0]) >= 1 && holds_for(1)) ||
             (size_of(program, operands[1]) >= 1 && holds_for(0));
    default: return false;
  }
}

/// Whether the operation gives the same for a subnormal operand as for zero.
bool drowns(const Program& program, const Value& user, std::size_t index) {
  const auto& operands = user.operands;
  const bool is_to_nearest = user.immediate == raw(Rounding::Nearest) && user.format == Format::Plain;
  switch (user.op) {
    case Op::Exp2:
    case Op::FlushedExp2:
    case Op::Cos: return true;
    case Op::FCompare: return is_large(program, operands[1 - index]);
    case Op::FAdd:
    case Op::FSub: return is_to_nearest && is_large(program, operands[1 - index]);
    case Op::FMulAdd:
      return is_to_nearest && index < 2 && size_of(program, operands[1 - index]) <= 0x1p40F &&
             is_large(program, operands[2]);
    default: return false;
  }
}

}  // namespace

bool is_never_subnormal(const Program& program, ValueId id) { return is_never_subnormal(program, id, 0); }

void bypass_needless_flushes(const Program& program, Value& user) {
  for (std::size_t index = 0; index < user.operands.size(); ++index) {
    const auto& operand = program[user.operands[index]];
    if (operand.op == Op::FFlush && drowns(program, user, index)) user.operands[index] = operand.operands[0];
  }
}

}  // namespace outspan::ptx

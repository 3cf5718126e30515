#include "device/cpu/flatness.hpp"

#include <algorithm>

#include "ptx/fold.hpp"

namespace outspan::cpu {
namespace {

using namespace ptx;

bool is_special(const Value& value, Special which) {
  return value.op == Op::Special && value.immediate == raw(which);
}

/// For each value, how much it would grow if its thread kept its place in the grid but were in the next
/// block.
class Drift {
public:
  Drift(const Program& program, std::uint32_t width)
      : program_(program), width_(width), drifts_(program.values.size()) {}

  bool cancels_out() {
    for (const auto id : program_.values.ids()) {
      if (const auto drift = derive(program_[id])) drifts_[id] = *drift & all_ones(program_[id].bits);
    }
    return std::ranges::all_of(program_.values, [&](const Value& value) {
      return derive(value) ||
             std::ranges::all_of(value.operands, [&](ValueId id) { return drifts_[id] == 0; });
    });
  }

private:
  std::optional<std::uint64_t> number(ValueId id) const {
    const auto& value = program_[id];
    const bool widens = value.op == Op::ZeroExtend || value.op == Op::SignExtend;
    if (is_special(widens ? program_[value.operands[0]] : value, Special::BlockSizeX)) return width_;
    return program_.constant(id);
  }

  /// The other operand of a product with a number, and that number.
  std::optional<std::pair<ValueId, std::uint64_t>> multiple(const Value& value) const {
    if (value.op != Op::Mul && value.op != Op::Shl) return std::nullopt;
    const auto left = number(value.operands[0]), right = number(value.operands[1]);
    if (right && value.op == Op::Mul) return {{value.operands[0], *right}};
    if (right && *right < value.bits) return {{value.operands[0], std::uint64_t{1} << *right}};
    if (left && value.op == Op::Mul) return {{value.operands[1], *left}};
    return std::nullopt;
  }

  bool is_below_index(const Value& value) const {
    const auto product = multiple(value);
    return is_special(value, Special::ThreadX) || is_special(value, Special::BlockX) ||
           (product && is_special(program_[product->first], Special::BlockX) && product->second <= width_);
  }

  /// Nothing for an operation that is not linear.
  std::optional<std::uint64_t> derive(const Value& value) const {
    const auto operand = [&](std::size_t index) { return drifts_[value.operands[index]]; };
    if (is_special(value, Special::BlockX)) return 1;
    if (is_special(value, Special::ThreadX)) return -std::uint64_t{width_};
    if (const auto product = multiple(value)) return drifts_[product->first] * product->second;
    if (value.op == Op::Add) return operand(0) + operand(1);
    if (value.op == Op::Sub) return operand(0) - operand(1);
    if (value.op == Op::Truncate) return operand(0);
    if ((value.op == Op::ZeroExtend || value.op == Op::SignExtend) &&
        is_below_index(program_[value.operands[0]]))
      return as_signed(operand(0), 32);
    return std::nullopt;
  }

  const Program& program_;
  std::uint32_t width_;
  IdVector<ValueId, std::uint64_t> drifts_;
};

}  // namespace

bool ignores_blocks_in_x(const Program& program, std::uint32_t width) {
  const bool shares = std::ranges::any_of(program.values, [&](const Value& value) {
    return value.op == Op::Barrier || (value.op == Op::SpaceBase && value.immediate == raw(Space::Shared)) ||
           (accesses_memory(value.op) && program.sites[value.site()].space == Space::Shared);
  });
  return !shares && Drift(program, width).cancels_out();
}

}  // namespace outspan::cpu

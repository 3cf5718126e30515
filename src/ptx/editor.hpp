#pragma once
#include "ptx/program.hpp"

namespace outspan::ptx {

/// Adds to a finished program. `simplify` must follow, and if blocks were added, `rearrange` before that.
class Editor {
public:
  explicit Editor(Program& program) : program_(program) {}

  ValueId leaf(Op op, std::uint64_t immediate, unsigned bits);
  ValueId number(std::uint64_t value, unsigned bits) { return leaf(Op::Constant, value, bits); }
  ValueId special(Special which, unsigned bits = 32) { return leaf(Op::Special, raw(which), bits); }

  /// These append to `block`.
  ValueId add(BlockId block, Value value);
  ValueId add(BlockId block, Op op, unsigned bits, std::vector<ValueId> operands) {
    return add(block, {.op = op, .bits = bits, .operands = std::move(operands)});
  }
  ValueId negation(BlockId block, ValueId predicate) {
    return add(block, Op::Xor, 1, {predicate, number(1, 1)});
  }
  ValueId resized(BlockId block, ValueId id, unsigned bits);

  BlockId add_block() { return program_.blocks.add({}); }
  /// Both end a block that has no successors. Any phis of the targets need another operand.
  void jump(BlockId from, BlockId to);
  void branch(BlockId from, ValueId condition, BlockId if_true, BlockId if_false);
  /// Moves all but the first `kept` values of the block's body, and its successors, to a new block.
  BlockId split(BlockId block, std::size_t kept);

private:
  Program& program_;
};

}  // namespace outspan::ptx

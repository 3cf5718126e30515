#pragma once
#include <map>

#include "ptx/program.hpp"

namespace outspan::ptx {

struct Register {
  std::uint32_t number = 0;
  unsigned bits = 0;
  auto operator<=>(const Register&) const = default;
};

/// Fills a register whose value no thread reads. Unlike zero, it says nothing about what else the register
/// holds.
inline constexpr std::uint64_t kUnset = 0x5a5a'5a5a'5a5a'5a5a;

/// A program under construction, whose blocks still talk through registers.
struct Draft {
  Program program;
  /// What each register holds at the end of each block, where the block has touched it.
  IdVector<BlockId, std::map<Register, ValueId>> contents;
  std::uint32_t register_count = 0;
  std::size_t instruction_count = 0;

  Register add_register(unsigned bits) { return {register_count++, bits}; }
  BlockId add_block();
  /// Bounds the work of inlining, also of instructions that leave no value.
  void count_instruction();
  /// Appends to `value.block`, unless the value is a leaf.
  ValueId append(Value value);
  ValueId constant(std::uint64_t number, unsigned bits);
  /// A register that the block has not written yet reads as a phi with no operands, whose `immediate` is
  /// the register's number.
  ValueId read(BlockId block, Register source);
};

}  // namespace outspan::ptx

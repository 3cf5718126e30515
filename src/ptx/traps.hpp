#pragma once
#include <cstdint>

namespace outspan::ptx {

/// The `immediate` of an Op::Trap. For StackOverflow, its higher bits hold the size of the stack.
enum class TrapReason : std::uint8_t {
  Instruction,
  StackOverflow,
  BadFunctionPointer,
  Heap,
  MissingFunction
};
inline constexpr unsigned kTrapReasonBits = 8;

/// A source can define a variable of this name, whose initial value is the size of each thread's stack.
inline constexpr const char* kStackBytesVariable = "outspan_stack_bytes";

}  // namespace outspan::ptx

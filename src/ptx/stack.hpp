#pragma once
#include "ptx/lowering.hpp"

namespace outspan::ptx {

/// Each thread's stack, for recursion and `alloca`. It follows the kernel's other local memory, and takes no
/// room unless it is used.
class Stack {
public:
  explicit Stack(Lowering& lowering) : l_(lowering), top_(lowering.add_register(32)) {}

  /// How much is in use. Setting it to an earlier value frees what has been allocated since.
  Term top() { return l_.get(top_); }
  void set_top(Term top) { l_.set(top_, top); }

  /// Returns a local address, of 32 bits. A thread traps if there is no room.
  Term allocate(Term bytes, std::uint64_t alignment);
  Term allocate(const Variable& variable);
  void push(const std::vector<Register>& registers);
  void pop(const std::vector<Register>& registers);

  /// Gives the stack its place and size, once all code has been lowered.
  void place(Program& program, const Module& module) const;

private:
  Term start();
  Term grow(Term bytes, Term is_too_large);

  Lowering& l_;
  Register top_;  // Nothing sets it at first, so it starts as zero.
  std::optional<Term> start_, capacity_;
  std::uint64_t largest_push_ = 0, largest_variable_ = 0, alignment_ = 1;
};

}  // namespace outspan::ptx

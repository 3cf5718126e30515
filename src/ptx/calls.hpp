#pragma once
#include <deque>

#include "ptx/call_graph.hpp"
#include "ptx/liveness.hpp"
#include "ptx/stack.hpp"

namespace outspan::ptx {

/// Lowers calls, so that a program has none.
///
/// Most functions are inlined. One that cannot be becomes a *subroutine*: a call sets its link register and
/// jumps to its only copy, which ends by branching on that register. Around a call that may come back to the
/// caller, the caller's live registers are kept on the stack. A call through a pointer is a test for each
/// function that it can be.
class Calls {
public:
  Calls(Lowering& lowering, const Function& kernel);

  /// Lowers the current instruction if it concerns calls or the stack, and tells whether it did.
  bool lower_instruction();
  const ParameterUses& parameter_uses(const Function& function);
  void finish() const { stack_.place(l_.draft_.program, l_.module_); }

private:
  using Frame = Lowering::Frame;
  using Parameters = std::vector<std::shared_ptr<CallParameter>>;

  struct Subroutine {
    Frame frame;
    BlockId entry = kNoBlock;
    Register link;
    std::vector<BlockId> returns;  ///< By the value of `link`.
    std::map<std::size_t, std::vector<Register>> live_across;
  };
  /// The subroutines that serve one call from outside them.
  struct Group {
    std::set<const Function*> functions;
    std::deque<Subroutine> subroutines;
  };

  void lower_call();
  void call_one(const Function& callee, const Call& call);
  void call_undefined(const Function& callee, const Parameters& arguments, const Parameters& results);
  void inline_call(const Function& callee, const Parameters& arguments, const Parameters& results);
  void call_subroutine(const Function& callee, const Parameters& arguments, const Parameters& results);
  void call_new_group(std::set<const Function*> functions, const Function& callee,
                      const Parameters& arguments, const Parameters& results);
  void lower_body(Frame& frame, Subroutine* subroutine);
  void copy_addressed(const std::vector<Variable>& variables, bool to_memory);
  bool lower_on_local_copy();

  Frame frame_for(const Function& callee);
  Parameters passed(std::span<const Operand> operands, const std::vector<Variable>& formals);
  Parameters formals(Frame& frame, const std::vector<Variable>& variables);
  void copy(const Parameters& from, const Parameters& to);
  RegisterUse register_use(std::size_t index);
  std::vector<Register> registers_in(const Operand& operand, std::uint64_t moved_bytes);

  Lowering& l_;
  CallGraph graph_;
  Stack stack_;
  std::map<const Function*, ParameterUses> parameter_uses_;
  Group* group_ = nullptr;
  Subroutine* subroutine_ = nullptr;  // the innermost that is being lowered
  bool is_behind_pointer_ = false;    // The code being lowered may never be called.
};

}  // namespace outspan::ptx
